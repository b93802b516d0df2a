import json
import math
import re
import shlex
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lit_qd import machine
from lit_qd.algorithms import ALGORITHMS
from lit_qd.cli.dry_run import rounded_bounds
from lit_qd.cli.forecast import Lap, predicted_coverage, predicted_seconds
from tests.helpers import TINY
from tests.reports.support import CART, SMALL_ELITES, cli


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        ((*TINY["gda_qd"], "budget.evaluations=1e9"), "Tried 6 iterations"),
        ((*TINY["ddm_td3"], "budget.iterations=1"), "Tried 1 iterations"),
        ((*TINY["es"], "budget.minutes=90"), "about 1:3"),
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


def test_coverage_is_carried_on_as_the_power_that_it_grew_by():
    def coverage(used):
        return 1 - math.exp(-2 * used**0.7)

    assert predicted_coverage([Lap(0, used, 0, coverage(used)) for used in (0.01, 0.06)]) == pytest.approx(coverage(1))
    assert predicted_coverage([Lap(0, used, 0, 0.1) for used in (0.01, 0.06)]) == pytest.approx(0.1)


def test_a_noisy_task_is_named_and_its_labelling_is_predicted_but_not_played(capsys, monkeypatch):
    monkeypatch.setattr(ALGORITHMS["map_elites"], "label_policies", lambda *_: pytest.fail("check labelled"))
    run = (*TINY["map_elites"], "budget.minutes=60", "compile=false", "trainer.accelerator=cpu")
    assert cli("check", *run, "task.random_start=true") == 0
    assert re.search(r"(?s)task is noisy.*about 1:1\d:\d\d, with 0:11:06 of labelling", capsys.readouterr().out)
    assert cli("check", *run) == 0
    assert re.search(r"(?s)task is not noisy.*about 1:0\d:\d\d\n", capsys.readouterr().out)


def test_ranks_that_do_not_fit_together_are_refused(capsys, monkeypatch):
    monkeypatch.setattr(machine, "in_use", lambda: (machine.memory_limit().size // 2, 0))
    assert cli("check", *TINY["es"], "trainer.accelerator=cpu", "trainer.devices=2") == 2
    assert "2 ranks" in capsys.readouterr().err


CHECK_THEN_FIT = """
import sys
from lit_qd.cli.main import main
main(["check", *sys.argv[2:]])
main(["fit", *sys.argv[2:], "--out", sys.argv[1]])
print(open("/proc/self/status").read())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_the_predicted_memory_is_the_runs_peak_within_a_fifth(tmp_path):
    """The elites and their copies are most of it, so this holds `ARCHIVE_COPIES` to what saving really takes."""
    run = (*TINY["map_elites"], "algorithm.hidden=[400,400]", "algorithm.batch_size=64", "archive.shape=[100,100]")
    quiet = ("budget.iterations=7", "compile=false", "logger=none", "trainer.accelerator=cpu")
    out = subprocess.check_output([sys.executable, "-c", CHECK_THEN_FIT, tmp_path / "run", *run, *quiet], text=True)
    predicted, peak = (float(re.search(each, out)[1]) for each in (r"Memory: about (\S+) GB", r"VmHWM:\s+(\d+)"))
    assert predicted * 1e9 == pytest.approx(peak * 1024, rel=0.2)
