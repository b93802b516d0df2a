import shutil
import signal

import pytest
import torch
from lightning import Callback

import lit_qd
from lit_qd.errors import InputError
from lit_qd.population import restarts
from lit_qd.runs.folder import RunFolder
from lit_qd.training.signals import Stopped
from tests.helpers import TINY, fit, module_for, train
from tests.training.envs import DRIFT
from tests.training.support import PLAIN, differences, fit_command, iterations, outcome, stock_trainer

# Settings that bring in state which the tiny configs leave unused.
VARIANTS = {
    "replays": (*TINY["gda_qd"], "task.random_start=true", "archive.shape=[3,3]", "archive.replay_share=0.9"),
    "noisy_archive": (*TINY["gda_qd"], "task.random_start=true", "algorithm.surrogate.patience=1"),
    "cvt": (*TINY["map_elites"], "archive.kind=cvt", "archive.cells=30"),
    "ddm_late": (*TINY["ddm_td3"], "task.reward_delay=10", "learner.target_steps=3"),
    "ddm_restarts": (*TINY["ddm_ppo"], "task=frozen_lake_4x4"),
    "ddm_td3_restarts": TINY["ddm_td3"],
    "p3s_often": (*TINY["p3s_td3"], "algorithm.period=60"),
    "qd_rl_full": (*TINY["qd_rl_td3"], "algorithm.period=2", "algorithm.archive_size=7"),
    "nsra_es_stuck": (*TINY["nsra_es"], "algorithm.patience=1"),
    "gymnasium": DRIFT,
}
CONFIGS = TINY | VARIANTS


class SignalAfter(Callback):
    def __init__(self, iteration, *numbers):
        self.iteration, self.numbers = iteration, numbers

    def on_train_batch_start(self, trainer, module, *_):
        for number in self.numbers if module.counters.iteration + 1 == self.iteration else ():
            signal.raise_signal(number)


def stopped(module, iteration, *numbers):
    module.callbacks.append(SignalAfter(iteration, *numbers or [signal.SIGTERM]))
    with pytest.raises(SystemExit) as stop:
        train(module)
    return stop.value


@pytest.mark.parametrize("name", CONFIGS)
def test_a_stop_and_a_resume_change_nothing(name, tmp_path, monkeypatch):
    """The two runs start apart, so this also shows that one seed gives one result."""
    monkeypatch.setattr(restarts, "FEW_ITERATIONS", 1)
    overrides = (*CONFIGS[name], "budget.iterations=8")
    whole = fit(*overrides, out=tmp_path / "whole")
    stopped(module_for(*overrides, out=tmp_path / "parts"), 3)
    stopped(lit_qd.resume(tmp_path / "parts", trust=True), 6)
    assert iterations(tmp_path / "parts") == 6
    parts = train(lit_qd.resume(tmp_path / "parts", trust=True))

    assert "restarts" not in name or whole.metrics["restarts"]
    assert outcome(tmp_path / "parts") == outcome(tmp_path / "whole")
    assert not [path for path in differences(whole.state_dict(), parts.state_dict()) if "seconds" not in str(path)]
    if whole.replay is not None:
        assert not differences(whole.replay.state_dict(), parts.replay.state_dict())


@pytest.mark.parametrize("name", ["pga_me", "da_qd", "ddm_td3", "dvd_dqn", "diayn"])
def test_resume_after_the_buffer_has_wrapped(name, tmp_path):
    small = {"ddm_td3": 230, "dvd_dqn": 1003, "diayn": 230}.get(name)
    more = [f"learner.buffer_size={small}"] if small else []
    overrides = (*TINY[name], *more, *["task.episode_length=6", "learner.buffer_size=70"] * (name == "dvd_dqn"))
    fit(*overrides, "budget.iterations=6", out=tmp_path / "whole")
    stopped(first := module_for(*overrides, "budget.iterations=6", out=tmp_path / "parts"), 3)
    assert first.replay.written > first.replay.capacity and first.replay.written % first.replay.capacity
    train(lit_qd.resume(tmp_path / "parts"))
    assert outcome(tmp_path / "parts") == outcome(tmp_path / "whole")


def test_seeds_differ():
    first, second = (fit(*TINY["map_elites"], "budget.iterations=2", f"seed={seed}").metrics for seed in (0, 1))
    assert first["qd_score"] != second["qd_score"]


@pytest.mark.parametrize("name", ["gda_qd", "ddm_dqn"])
def test_a_larger_budget_continues_a_finished_run_and_its_config_repeats_it(name, tmp_path):
    run, again = tmp_path / "run", tmp_path / "again"
    assert fit_command(*TINY[name], *PLAIN, "budget.iterations=3", "--out", run) == 0
    assert fit_command("--resume", run, "budget.iterations=5") == 0
    config = RunFolder(run).config()
    assert (iterations(run), config.budget.iterations, config.horizon.iterations) == (5, 5, 3)
    assert fit_command("--config", run / "config.yaml", "--out", again) == 0
    assert outcome(again) == outcome(run)


@pytest.mark.parametrize("budget", [[], ["budget.iterations=3"], ["budget.iterations=1"]])
def test_resuming_a_finished_run_trains_nothing(budget, tmp_path, capsys):
    fit(*VARIANTS["noisy_archive"], *PLAIN, "budget.iterations=3", out=tmp_path)
    before, config = outcome(tmp_path), RunFolder(tmp_path).config()
    assert fit_command("--resume", tmp_path, *budget) == 0
    assert (outcome(tmp_path), RunFolder(tmp_path).config()) == (before, config)
    assert "budget is spent" in capsys.readouterr().err


def test_rows_after_the_checkpoint_are_replaced(tmp_path):
    overrides, run = (*TINY["map_elites"], *PLAIN, "budget.iterations=6"), tmp_path / "run"
    fit(*overrides, out=tmp_path / "whole")
    stopped(module_for(*overrides, out=run), 2)
    rows = (tmp_path / "whole" / "metrics.csv").read_text().splitlines(keepends=True)
    (run / "metrics.csv").write_text("".join(rows[:5]) + rows[5][:9])
    assert fit_command("--resume", run) == 0
    assert outcome(run) == outcome(tmp_path / "whole")


def test_a_run_killed_before_its_first_checkpoint_starts_again(tmp_path):
    overrides = (*TINY["map_elites"], *PLAIN, "budget.iterations=2")
    fit(*overrides, out=tmp_path / "whole")
    module_for(*overrides, out=tmp_path / "run")
    assert fit_command("--resume", tmp_path / "run") == 0
    assert outcome(tmp_path / "run") == outcome(tmp_path / "whole")


def test_results_without_their_checkpoint_are_not_overwritten(tmp_path, capsys):
    fit(*TINY["map_elites"], "budget.iterations=2", out=tmp_path)
    shutil.rmtree(tmp_path / "checkpoints")
    before = outcome(tmp_path)
    assert fit_command("--resume", tmp_path, "budget.iterations=4") == 2
    assert "last.ckpt is missing" in capsys.readouterr().err
    assert outcome(tmp_path) == before


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_the_iteration_that_it_came_in(number, tmp_path):
    handler = signal.getsignal(number)
    stop = stopped(module_for(*TINY["map_elites"], out=tmp_path), 2, number)
    assert isinstance(stop, Stopped) and stop.code == 128 + number
    assert lit_qd.resume(tmp_path).counters.iteration == 2
    assert len(lit_qd.load(tmp_path)) and not RunFolder(tmp_path).finished
    assert signal.getsignal(number) == handler


def test_a_second_ctrl_c_quits_and_saves_no_half_iteration(tmp_path):
    module = module_for(*TINY["map_elites"], "checkpoint.every_seconds=0", out=tmp_path)
    assert stopped(module, 3, signal.SIGINT, signal.SIGINT).code == 130
    assert lit_qd.resume(tmp_path).counters.iteration == 2


def test_checkpoints_come_on_time_with_no_optimiser(tmp_path):
    """Each iteration is made to count as 10 seconds."""
    module, saved = (
        module_for(
            *TINY["map_elites"], "budget.minutes=1.3", "compile=false", "checkpoint.every_seconds=25", out=tmp_path
        ),
        [],
    )

    class Clock(Callback):
        def on_train_batch_start(self, *_):
            module.counters.seconds = 10 * (module.counters.iteration + 1)

        def on_save_checkpoint(self, *_):
            saved.append(module.counters.iteration)

    module._agreed = lambda seconds: 0
    module.callbacks.append(Clock())
    train(module)
    assert saved == [3, 6, 8]


@pytest.mark.parametrize("name", ["map_elites", "gda_qd", "ns_es", "ddm_ppo", "independent_dqn", "diayn"])
@pytest.mark.parametrize("key, limit", [("evaluations", 35), ("env_steps", 400)])
def test_a_budget_means_the_same_everywhere(name, key, limit, tmp_path):
    """A run ends with the first iteration that reaches the limit."""
    fit(*TINY[name], f"budget.{key}={limit}", "budget.iterations=50", out=tmp_path)
    *earlier, last = (row[key] for row in RunFolder(tmp_path).metrics())
    assert max(earlier, default=0) < limit <= last


def test_a_stock_trainer_resumes_from_its_own_checkpoint(tmp_path):
    overrides = (*TINY["ddm_dqn"], "budget.iterations=6")
    whole = fit(*overrides)
    first = stock_trainer(max_steps=2, enable_checkpointing=True, default_root_dir=tmp_path)
    first.fit(module_for(*overrides))
    second = stock_trainer(max_steps=4)
    second.fit(module := module_for(*overrides), ckpt_path=first.checkpoint_callback.best_model_path)
    assert second.global_step == module.counters.iteration == 4
    stock_trainer().fit(module)
    assert torch.equal(module.policies().weights, whole.policies().weights)


def test_a_stock_trainer_stretches_the_schedules_and_refuses_another_config(tmp_path):
    fit(*TINY["independent_dqn"], "budget.iterations=2", out=tmp_path)
    path = RunFolder(tmp_path).checkpoint_file
    stock_trainer().fit(module := module_for(*TINY["independent_dqn"], "budget.iterations=3"), ckpt_path=path)
    (change,) = module.config.horizon_changes
    assert (module.counters.iteration, change.after_iteration, change.horizon.iterations) == (3, 2, 3)
    with pytest.raises(InputError, match="seed was 0 and is now 1"):
        stock_trainer().fit(module_for(*TINY["independent_dqn"], "seed=1"), ckpt_path=path)
