"""When policies are labelled, whatever the algorithm does to label them."""

import os
import signal

import pytest
from lightning.pytorch.utilities import rank_zero_only

import lit_qd
from lit_qd.algorithms.map_elites import MapElites
from lit_qd.runs.folder import RunFolder
from lit_qd.training.progress import ProgressBar
from lit_qd.training.signals import Stopped
from tests.helpers import TINY, train
from tests.training.support import PLAIN, fit_command, start_ranks, statuses, stock_trainer
from tests.training.test_resume import stopped


def labelled(out=None, signals=(), *overrides):
    """Its labelling adds 1 to every fitness, and has the signals come halfway."""
    module = lit_qd.build(lit_qd.configure(None, *TINY["map_elites"], *PLAIN, "budget.iterations=3", *overrides), out)
    module.calls = []

    def label_policies(on_progress):
        for share in (0, 0.5, 1):
            on_progress(share)
            for number in signals if not share else ():
                signal.raise_signal(number)
        module.calls.append(module.counters.iteration)
        policies = MapElites.policies(module)
        policies.fitness = policies.fitness + 1
        module.policies = lambda: policies
        return {"labelled": 1}

    module.label_policies = label_policies
    return module


@pytest.mark.parametrize("steps", [2, 3])
def test_once_at_the_end_with_no_folder(steps):
    stock_trainer(max_steps=steps).fit(module := labelled())
    assert (module.calls, module.final_metrics) == ([steps], {"labelled": 1})


def test_the_folder_gets_the_labels_and_the_log_a_line(tmp_path, capsys):
    module = labelled(tmp_path)
    module.callbacks.append(ProgressBar(module))
    assert train(module).calls == [3]
    summary = RunFolder(tmp_path).summary()
    assert lit_qd.load(tmp_path).fitness.max() == pytest.approx(summary["max_fitness"] + summary["labelled"])
    assert "100%  labelling" in capsys.readouterr().err


def test_not_after_a_signal_nor_when_turned_off(tmp_path):
    stopped(signalled := labelled(tmp_path), 2)
    (unwanted := labelled()).labels_at_end = False
    assert signalled.calls == train(unwanted).calls == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_and_a_resume_finishes(number, tmp_path):
    with pytest.raises(Stopped) as stop:
        train(module := labelled(tmp_path, [number]))
    assert (stop.value.code, module.calls, RunFolder(tmp_path).finished) == (128 + number, [], False)
    assert fit_command("--resume", tmp_path) == 0 and RunFolder(tmp_path).summary()["iteration"] == 3


def _signal_to_rank_1(run):
    rank = rank_zero_only.rank = int(os.environ["LOCAL_RANK"])
    train(labelled(run, [signal.SIGTERM] * rank, "trainer.devices=2"))


def test_a_signal_to_one_rank_stops_both(tmp_path):
    assert statuses(*start_ranks(_signal_to_rank_1, tmp_path / "run", log=tmp_path / "log")) == [143, 143]
    assert lit_qd.resume(tmp_path / "run").counters.iteration == 3
