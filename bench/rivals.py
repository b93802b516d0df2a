"""The work that peers do too, side by side."""

import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lightning import Callback
from timing import CPU, timed_fit

import lit_qd
from lit_qd.training.trainer import make_trainer

SCRIPTS = {"qdax": "qdax_rate.py", "stable_baselines3": "sb3_rate.py", "sbx": "sb3_rate.py"}
FIVE = "algorithm=independent algorithm.evaluation_episodes=1"
TD3 = "learner=td3 task=half_cheetah algorithm.evaluation_episodes=1 budget.iterations=3"
# Stable-Baselines3's defaults.
PPO = "learner=ppo learner.episodes=2 learner.batch_size=64 learner.epochs=10 learner.learning_rate=3e-4"
DQN = "learner=dqn learner.hidden=[64,64] learner.batch_size=32 learner.updates_per_step=0.25 learner.target_steps=1"
TRAP = "budget.iterations=5"


class Work(NamedTuple):
    preset: str | None
    overrides: str
    counter: str
    skip: int
    peer: str = ""
    """Its package, and its script's arguments."""


WORKS = {
    "map_elites": Work(
        "map_elites_point_maze", "budget.evaluations=60_000", "evaluations", 2, "qdax me pointmaze 250 60"
    ),
    "map_elites_eager": Work("map_elites_point_maze", "budget.iterations=20 compile=false", "evaluations", 2),
    "pga_me": Work("paper/pga_me_point_maze", "budget.iterations=3", "evaluations", 2, "qdax pga pointmaze 250 1"),
    "ant_trap": Work("map_elites_ant_trap", TRAP, "evaluations", 1, "qdax me anttrap 200 1"),
    "ant_trap_1_rank": Work("map_elites_ant_trap", f"{TRAP} trainer.threads=1", "evaluations", 1),
    "ant_trap_2_ranks": Work("map_elites_ant_trap", f"{TRAP} trainer.threads=1 trainer.devices=2", "evaluations", 1),
    "td3": Work(None, f"algorithm=independent {TD3}", "updates", 2, "sbx TD3 HalfCheetah-v5 1600 256 256"),
    "td3_ddm": Work(None, f"algorithm=ddm {TD3}", "updates", 2),
    "ppo": Work(
        None,
        f"{FIVE} {PPO} task=half_cheetah budget.iterations=5",
        "env_steps",
        1,
        "stable_baselines3 PPO HalfCheetah-v5 8192",
    ),
    "dqn": Work(
        None,
        f"{FIVE} {DQN} task=gymnasium task.id=CartPole-v1 budget.env_steps=150_000",
        "env_steps",
        2,
        "stable_baselines3 DQN CartPole-v1 16000",
    ),
}


def peer_rate(peer, pythons):
    """From the first of `pythons` that has the peer, or None."""
    package, *arguments = peer.split()
    script = Path(__file__).parent / "peers" / SCRIPTS[package]
    for python in pythons:
        if subprocess.call([python, "-c", f"import importlib.util as u; exit(not u.find_spec({package!r}))"]) == 0:
            with tempfile.TemporaryDirectory() as folder:  # MuJoCo leaves a log where it runs.
                command = [python, script.resolve(), package, *arguments]
                return float(subprocess.check_output(command, cwd=folder, stderr=subprocess.DEVNULL).split()[-1])
    return None


def side_by_side(work, pythons):
    fit = timed_fit(work.preset, CPU, *work.overrides.split())
    rate = fit.rate(work.counter, work.skip)
    line = f"{rate:,.5g} {work.counter}/s, {fit.cost.megabytes:,.0f} MB ({fit.shares(work.skip)})"
    if work.peer:
        theirs = peer_rate(work.peer, pythons)
        line += f"; {work.peer.split()[0]} " + (
            f"{theirs:,.5g}: {rate / theirs:.2f}x" if theirs else "is not installed"
        )
    return line


class BareReplay(Callback):
    """After each generation, replays its episodes' actions in a loop that only steps mujoco.batch."""

    def __init__(self):
        self.laps = []

    def on_train_batch_end(self, trainer, module, outputs, episodes, index):
        task, episodes = module.task, episodes[:, 0]
        start = episodes.state[:, 0].numpy()
        task.start_from(start[:, : task.nq], start[:, task.nq : task.nq + task.nv])
        controls, began = task.batch.bind("ctrl"), time.perf_counter()
        for action, alive in zip(episodes.action.numpy().swapaxes(0, 1), episodes.alive.numpy().T, strict=True):
            controls[: len(action)] = action
            task.batch.step(alive.nonzero()[0], task.substeps)
        self.laps.append((module.counters.env_steps, module.counters.seconds, time.perf_counter() - began))


def ant_against_bare_physics():
    overrides = "algorithm=map_elites task=ant task.episode_length=100 algorithm.batch_size=256 budget.iterations=7"
    module, replay = lit_qd.build(lit_qd.configure(None, CPU, *overrides.split())), BareReplay()
    module.callbacks.append(replay)
    make_trainer(module.config.trainer).fit(module)
    counts, clock, bare = zip(*replay.laps, strict=True)
    steps = counts[-1] - counts[0]
    ours, theirs = steps / (clock[-1] - clock[0]), steps / sum(bare[1:])
    return f"{ours:,.0f} env_steps/s; a bare loop {theirs:,.0f}: {ours / theirs:.0%}"


def cases(pythons):
    return {name: partial(side_by_side, work, pythons) for name, work in WORKS.items()} | {
        "ant": ant_against_bare_physics
    }
