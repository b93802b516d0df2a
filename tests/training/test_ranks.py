"""Two gloo ranks on loopback."""

import os
import signal
import subprocess
import sys

import psutil
import pytest
import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.utilities import rank_zero_only

import lit_qd
from lit_qd.errors import InputError, RunError
from lit_qd.population import restarts
from lit_qd.runs.folder import RunFolder
from lit_qd.settings.config import TrainerSettings
from lit_qd.training import trainer
from lit_qd.training.signals import Stopped
from lit_qd.training.strategy import LAUNCHER_PID, PopulationDDP
from tests.helpers import TINY, module_for, train
from tests.training.envs import DRIFT
from tests.training.support import (
    PATIENCE,
    PLAIN,
    differences,
    fit_command,
    free_port,
    iterations,
    outcome,
    start_ranks,
    statuses,
    stock_trainer,
    wait_until,
)
from tests.training.test_resume import VARIANTS, SignalAfter

CONFIGS = TINY | {
    name: VARIANTS[name]
    for name in ("noisy_archive", "replays", "ddm_late", "ddm_td3_restarts", "qd_rl_full", "gymnasium")
}
CONFIGS["one_episode"] = (*(each for each in TINY["p3s_td3"] if "learner.episodes" not in each), "learner.episodes=1")
CONFIGS["one_member"] = (*TINY["independent_td3"], "algorithm.members=1")
TWO = (*PLAIN, "trainer.devices=2")
ENDLESS = (*TINY["pga_me"], *TWO, "budget.iterations=1e6")
LOCAL_METRICS = ("seconds", "value_loss", "discriminator_loss", "dvd_determinant")
"""Reported from the rank's own minibatches, and read by nothing."""


class Played(Callback):
    def __init__(self):
        self.batches = []

    def on_train_batch_start(self, trainer, module, episodes, index):
        self.batches.append((episodes.action.clone(), episodes.length.clone()))


def _train_all(root):
    """Each config whole, and then with a signal to rank 1 alone and a resume."""
    rank = rank_zero_only.rank = int(os.environ["LOCAL_RANK"])  # a fresh process reads this on import
    restarts.FEW_ITERATIONS = 1
    for name, overrides in CONFIGS.items():
        print(name, flush=True)
        overrides, whole, parts = (
            (*overrides, *TWO, f"budget.iterations={8 if 'restarts' in name else 3}"),
            root / name / "whole",
            root / name / "parts",
        )
        module = module_for(*overrides, out=whole)
        module.callbacks.append(played := Played())
        train(module)
        torch.save((module.state_dict(), played.batches), root / name / f"rank{rank}.pt")
        module = module_for(*overrides, out=parts)
        module.callbacks.append(SignalAfter(2, *[signal.SIGTERM] * rank))
        with pytest.raises(Stopped):
            train(module)
        train(lit_qd.resume(parts, trust=True))


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("ranks")
    assert statuses(*start_ranks(_train_all, root, log=root / "log")) == [0, 0], (root / "log").read_text()[-5000:]
    return root


@pytest.mark.parametrize("name", CONFIGS)
def test_ranks_share_state_split_the_work_and_resume_exactly(name, root):
    (state, batches), (other_state, other_batches) = (torch.load(root / name / f"rank{rank}.pt") for rank in (0, 1))
    assert not [path for path in differences(state, other_state) if not any(m in str(path) for m in LOCAL_METRICS)]
    assert all(differences(one[0], other[0]) for one, other in zip(batches, other_batches, strict=True))

    lengths, summary = [length for _, length in batches + other_batches], RunFolder(root / name / "whole").summary()
    assert "restarts" not in name or summary["restarts"]
    agents = 2 * (5 + 3) if name.startswith("ns") else 0  # played on their own, at first and after each step
    assert summary["evaluations"] == sum(length.numel() for length in lengths) + agents
    assert summary["env_steps"] == sum(int(length.sum()) for length in lengths) + 20 * agents
    assert outcome(root / name / "parts") == outcome(root / name / "whole")


@pytest.mark.parametrize("name", ["ddm_td3", "dvd_td3", "independent_ppo", "diayn"])
def test_two_ranks_take_as_many_updates_a_step_as_one(name, root):
    alone = train(module_for(*CONFIGS[name], "budget.iterations=3")).metrics
    both = RunFolder(root / name / "whole").summary()
    assert both["updates"] / both["env_steps"] == pytest.approx(alone["updates"] / alone["env_steps"], rel=0.25)


@pytest.mark.parametrize("name", ["one_episode", "one_member", "diayn"])
def test_off_policy_an_iteration_has_the_same_episodes_on_two_ranks_as_on_one(name, root):
    alone = train(module_for(*CONFIGS[name], "budget.iterations=3"))
    assert RunFolder(root / name / "whole").summary()["evaluations"] == alone.counters.evaluations


@pytest.mark.parametrize(
    ("environment", "threads"),
    [
        ({"TORCHELASTIC_RUN_ID": "1", "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}, 6),
        ({"TORCHELASTIC_RUN_ID": "1", "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "OMP_NUM_THREADS": "3"}, None),
        ({"SLURM_STEP_NUM_TASKS": "2", "SLURM_NTASKS_PER_NODE": "2", "SLURM_CPUS_PER_TASK": "5"}, 5),
    ],
)
def test_a_launchers_ranks_get_their_cores(environment, threads, monkeypatch):
    chosen = []
    monkeypatch.setattr(os, "environ", environment | {"SLURM_NTASKS": "2"})
    monkeypatch.setattr(torch, "set_num_threads", chosen.append)
    monkeypatch.setattr(trainer, "usable_cores", lambda: 12)
    monkeypatch.setattr(trainer, "Trainer", lambda **options: None)
    trainer.make_trainer(TrainerSettings(accelerator="cpu", devices=2))
    assert chosen == [threads] * bool(threads)


@pytest.mark.parametrize("ranks", [[0], [1], [0, 1]])
def test_sigterm_to_any_rank_saves_and_ends_both(ranks, tmp_path):
    run = tmp_path / "run"
    processes = start_ranks(fit_command, *ENDLESS, "--out", run, log=tmp_path / "log")
    wait_until(lambda: iterations(run) >= 2)
    # Frozen, the ranks cannot move on between the count and the signal.
    for process in processes:
        os.kill(process.pid, signal.SIGSTOP)
    wait_until(lambda: all(psutil.Process(each.pid).status() == psutil.STATUS_STOPPED for each in processes))
    before = iterations(run)
    for rank in ranks:
        os.kill(processes[rank].pid, signal.SIGTERM)
    for process in processes:
        os.kill(process.pid, signal.SIGCONT)
    assert statuses(*processes) == [143, 0]
    assert before <= iterations(run) == lit_qd.resume(run).counters.iteration <= before + 1


@pytest.mark.parametrize("rank", [0, 1])
def test_a_killed_rank_ends_the_other(rank, tmp_path):
    processes = start_ranks(fit_command, *ENDLESS, "--out", tmp_path / "run", log=tmp_path / "log")
    wait_until(lambda: iterations(tmp_path / "run") >= 2)
    processes[rank].kill()
    assert statuses(processes[rank], processes[1 - rank]) == [-signal.SIGKILL, 1]
    output = (tmp_path / "log").read_text()
    assert f"Rank {1 - rank} lost contact" in output and "Traceback" not in output


def test_ranks_ignore_a_launcher_that_did_not_start_them(tmp_path, monkeypatch):
    monkeypatch.setenv(LAUNCHER_PID, str(os.getpid()))
    arguments = (*TINY["map_elites"], *TWO, "budget.iterations=2", "--out", tmp_path / "run")
    assert statuses(*start_ranks(fit_command, *arguments, log=tmp_path / "log")) == [0, 0]


def test_an_env_that_raises_on_one_rank_ends_both(tmp_path):
    (tmp_path / "fuse").write_text("1")
    arguments = (*DRIFT, *TWO, f"task.kwargs.fuse={tmp_path / 'fuse'}", "--out", tmp_path / "run")
    assert statuses(*start_ranks(fit_command, *arguments, log=tmp_path / "log")) == [1, 1]
    assert "the wheel came off" in (tmp_path / "log").read_text()


def test_devices_2_then_torchrun_with_two_nodes(tmp_path):
    """Lightning launches the second rank; after a SIGTERM, two torchrun nodes finish the run."""
    run, command = tmp_path / "run", [sys.executable, "-m", "lit_qd", "fit"]
    first = subprocess.Popen([*command, *ENDLESS], cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    try:
        run = tmp_path / first.stderr.readline().removeprefix("Run folder: ").strip()
        wait_until(lambda: iterations(run) >= 2 or first.poll() is not None)
        children = [child for child in psutil.Process(first.pid).children() if "fit" in child.cmdline()]
        first.terminate()
        output = first.communicate(timeout=PATIENCE)[1]
    finally:
        first.kill()
    assert (first.returncode, output) == (
        143,
        f"Stopped and saved. Continue with: lit-qd fit --resume {run.relative_to(tmp_path)}\n",
    )
    assert len(children) == 1 and not children[0].is_running()
    assert list(run.parent.iterdir()) == [run]

    total, port = iterations(run) + 2, free_port()
    resume = ["--resume", run, "trainer.devices=1", "trainer.num_nodes=2", f"budget.iterations={total}"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--master-addr=127.0.0.1"]
    nodes = [
        subprocess.Popen(
            [*torchrun, f"--master-port={port}", f"--node-rank={node}", *command[1:], *resume],
            env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        )
        for node in (0, 1)
    ]
    try:
        assert [node.wait(PATIENCE) for node in nodes] == [0, 0]
    finally:
        for node in nodes:
            node.terminate()
    folder = RunFolder(run)
    assert [row["evaluations"] for row in folder.metrics()] == [16 * (row + 1) for row in range(total)]
    assert folder.summary()["ranks"] == 2 and folder.report_file.exists()


@pytest.mark.parametrize(
    "environment, overrides, words",
    [
        ({"TORCHELASTIC_RUN_ID": "1", "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}, [], "torchrun started 2 processes"),
        ({"TORCHELASTIC_RUN_ID": "1", "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "1"}, TWO, "torchrun started 2"),
        ({"SLURM_STEP_NUM_TASKS": "4", "SLURM_NTASKS": "4"}, TWO, "srun started 4 processes"),
        ({}, ["trainer.num_nodes=2"], "needs a launch through torchrun or srun"),
        ({}, ["trainer.accelerator=cuda", "trainer.devices=16"], "needs 16 CUDA device(s)"),
    ],
)
def test_a_launch_that_the_config_does_not_match_is_refused(environment, overrides, words, monkeypatch, capsys):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert fit_command(*TINY["map_elites"], *overrides) == 2
    assert words in capsys.readouterr().err


def test_another_strategy_is_refused():
    module = module_for(*TINY["map_elites"], *TWO)
    module.trainer = Trainer(accelerator="cpu", devices=2, strategy="ddp", logger=False)
    module.trainer.state.fn, module.trainer.fit_loop._data_source.instance = "fit", module
    with pytest.raises(InputError, match="PopulationDDP"):
        module.configure_callbacks()


def _monitored(root):
    rank_zero_only.rank = int(os.environ["LOCAL_RANK"])
    module = module_for(*TINY["pga_me"], *TWO, "budget.iterations=9", out=root / "run")
    saver = ModelCheckpoint(root / "kept", monitor="qd_score", mode="max")
    callbacks = [saver, EarlyStopping("qd_score", mode="max", min_delta=1e9)]
    stock_trainer(devices=2, strategy=PopulationDDP(), callbacks=callbacks, enable_checkpointing=True).fit(module)
    return module.counters.iteration


def test_monitoring_callbacks_act_on_all_ranks(tmp_path):
    assert statuses(*start_ranks(_monitored, tmp_path, log=tmp_path / "log")) == [4, 4]
    (kept,) = (tmp_path / "kept").iterdir()
    assert torch.equal(lit_qd.load(kept).weights, lit_qd.load(tmp_path / "run").weights)


def _spoil_episodes(ranks):
    rank = rank_zero_only.rank = int(os.environ["LOCAL_RANK"])

    class Spoil(Callback):
        def on_train_batch_start(self, trainer, module, episodes, index):
            if rank in ranks:
                episodes.fitness.fill_(torch.nan)

    module = module_for(*TINY["map_elites"], *TWO, "budget.iterations=2")
    module.callbacks.append(Spoil())
    try:
        return train(module).failed_episodes
    except RunError as error:
        return 100 + ("episodes gave NaN or infinity" in str(error))


@pytest.mark.parametrize("ranks, status", [([1], 16), ([0, 1], 101)])
def test_episodes_that_all_fail_are_counted_over_ranks(ranks, status, tmp_path):
    assert statuses(*start_ranks(_spoil_episodes, ranks, log=tmp_path / "log")) == [status, status]
