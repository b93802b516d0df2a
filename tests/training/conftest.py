import pytest

from lit_qd.cli import training_run
from tests.training.support import no_report


@pytest.fixture(autouse=True)
def _no_report(monkeypatch):
    monkeypatch.setattr(training_run, "write_report", no_report)
