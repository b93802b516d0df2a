import json
import re
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lit_qd.cli.dry_run import rounded_bounds
from lit_qd.cli.forecast import Lap, predicted_coverage, predicted_seconds
from tests.helpers import TINY
from tests.reports.support import CART, SMALL_ELITES, cli


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        ((*TINY["gda_qd"], "budget.evaluations=1e9"), "Tried 6 iterations"),
        ((*TINY["ddm_td3"], "budget.iterations=1"), "Tried 1 iterations"),
        ((*TINY["es"], "budget.minutes=90"), "about 1:30:0"),
        ((*TINY["es"], "trainer.devices=2"), "on one rank of the 2"),
    ],
)
def test_a_dry_run_predicts_and_writes_nothing(tmp_path, monkeypatch, capsys, overrides, said):
    monkeypatch.chdir(tmp_path)
    assert cli("check", *overrides, "compile=false", "trainer.accelerator=cpu") == 0
    out = capsys.readouterr().out
    assert said in out and re.search(r"Time: +about .*\nMemory: about \d", out)
    assert not any(tmp_path.iterdir())


def test_the_warm_up_is_counted_once():
    laps = [Lap(30, 0.01, 0), Lap(50, 0.02, 0), Lap(51, 0.03, 0), Lap(54, 0.04, 0)]
    assert predicted_seconds(laps, None) == pytest.approx(54 + 96 * 2)
    assert predicted_seconds(laps, 2) == 120


def test_suggested_bounds_hold_the_episodes_and_can_be_pasted(capsys):
    assert cli("check", *SMALL_ELITES, *CART) == 0
    (override,) = shlex.split(re.search(r"^ +(.*bounds=.*)$", capsys.readouterr().out, re.MULTILINE)[1])
    (left, right), (bottom, top) = json.loads(override.partition("=")[2])
    assert 0 < left <= 10 and 20 <= right < 30 and 0 < bottom <= 20 and 55 <= top < 80
    assert cli("check", *SMALL_ELITES, *CART, override) == 0
    assert "suggest" not in capsys.readouterr().out


@given(st.floats(-1e6, 1e6, width=32), st.floats(-1e6, 1e6, width=32))
def test_rounded_bounds_leave_room(one, other):
    least, most = sorted([one, other])
    low, high = rounded_bounds(least, most)
    assert low < least <= most < high


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["--config", "gda_qd_point_maze", "algorithm.p_modle=1"], "Did you mean algorithm.p_model?"),
        ([*SMALL_ELITES, *CART, "task.descriptor.info=[z]"], "['x', 'y']"),
        ([*TINY["map_elites"], "trainer.accelerator=gpu", "trainer.devices=16"], "CUDA device"),
    ],
)
def test_it_refuses_what_fit_refuses(capsys, overrides, cause):
    assert cli("check", *overrides) == 2
    assert cause in capsys.readouterr().err
