"""The work that peers do too, side by side."""

import math
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import torch
from lightning.pytorch.callbacks import Callback, LambdaCallback
from timing import CPU, seconds_until, timed_fit

import lit_qd
from lit_qd.training.trainer import make_trainer

PEERS = Path(__file__).resolve().parent / "peers"
SCRIPTS = {"qdax": "qdax_rate.py", "stable_baselines3": "sb3_rate.py", "sbx": "sb3_rate.py"}
FIVE = "algorithm=independent algorithm.evaluation_episodes=1"
TD3 = "learner=td3 task=half_cheetah algorithm.evaluation_episodes=1 budget.iterations=3"
# Stable-Baselines3's defaults.
PPO = "learner=ppo learner.episodes=2 learner.batch_size=64 learner.epochs=10 learner.learning_rate=3e-4"
DQN = "learner=dqn learner.hidden=[64,64] learner.batch_size=32 learner.updates_per_step=0.25 learner.target_steps=1"
RUNNING = 4500
LONGER = ("budget.env_steps=1e6", "horizon.env_steps=500_000")  # with the preset's own schedules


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
    "pga_me_fp32": Work("paper/pga_me_point_maze", "budget.iterations=3 trainer.precision=32-true", "evaluations", 2),
    "ant_trap": Work("map_elites_ant_trap", "budget.iterations=5", "evaluations", 1, "qdax me anttrap 200 1"),
    "td3": Work(None, f"algorithm=independent {TD3}", "updates", 2, "sbx TD3 HalfCheetah-v5 1600 256 256"),
    "td3_fp32": Work(None, f"algorithm=independent {TD3} trainer.precision=32-true", "updates", 2),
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
RANKS = {
    "ranks_gda_qd": ("gda_qd_ant_trap", "budget.evaluations=3072 archive.replays=0", "qd_score"),
    "ranks_ddm_td3": ("ddm_td3_half_cheetah", "budget.env_steps=150_000 archive.replays=0", "return_mean"),
}


def peer_figures(script, peer, pythons):
    """The numbers on the script's last line, and then its seconds, from the first of `pythons` that has the peer."""
    package, *arguments = peer.split()
    for python in pythons:
        if subprocess.call([python, "-c", f"import importlib.util as u; exit(not u.find_spec({package!r}))"]) == 0:
            with tempfile.TemporaryDirectory() as folder:  # MuJoCo leaves a log where it runs.
                command, began = [python, PEERS / script, package, *arguments], time.perf_counter()
                output = subprocess.check_output(command, cwd=folder, stderr=subprocess.DEVNULL, text=True)
                return *map(float, output.splitlines()[-1].split()), time.perf_counter() - began
    raise SystemExit(f"{package} is not installed. Name an interpreter that has it, with --peers.")


def side_by_side(work, pythons, runs):
    """Medians of runs that take turns."""
    ours, theirs, package = [], [], work.peer.partition(" ")[0]
    for _ in range(runs):
        fit = timed_fit(work.preset, CPU, *work.overrides.split())
        ours.append(fit.rate(work.counter, work.skip))
        if package:
            theirs.append(peer_figures(SCRIPTS[package], work.peer, pythons)[-2])
    line = f"{median(ours):,.5g} {work.counter}/s, {fit.cost.megabytes:,.0f} MB ({fit.shares(work.skip)})"
    return line + (f"; {package} {median(theirs):,.5g}: {median(ours) / median(theirs):.2f}x" if theirs else "")


def wait_for_qdaxs_score(pythons, runs):
    """Its score at 250,000 evaluations, on its own problem: random starts, and each elite's first score."""
    peer = [peer_figures("qdax_rate.py", "qdax me pointmaze 250 485", pythons) for _ in range(runs)]
    score, _, theirs = map(median, zip(*peer, strict=True))
    own = "--config map_elites_point_maze task.random_start=true archive.replay_share=0 budget.evaluations=1e6"
    waits = [
        seconds_until(lambda row: float(row["qd_score"]) >= score, *own.split(), CPU, f"seed={seed}") or math.inf
        for seed in range(10, 10 + runs)
    ]
    return f"{score:,.0f} after {median(waits):.1f} s; qdax {theirs:.1f} s: {median(waits) / theirs:.2f} of its time"


def wait_for_five_cheetahs(pythons, runs):
    """Until each of five policies has played an episode of 4,500. The peer trains them one after another."""

    def own(seed):
        began, best = time.perf_counter(), torch.full((5,), -math.inf)

        def check(trainer, module, *_):
            trainer.should_stop = bool((best.clamp_(min=module.evaluation["fitness"]) >= RUNNING).all())

        overrides = ("algorithm=independent", CPU, *LONGER, "archive.replays=0", f"seed={seed}")
        module = lit_qd.build(lit_qd.configure("ddm_td3_half_cheetah", *overrides))
        module.callbacks.append(LambdaCallback(on_train_batch_end=check))
        make_trainer(module.config.trainer).fit(module)
        return time.perf_counter() - began if best.min() >= RUNNING else math.inf

    seeds = range(10, 10 + runs)
    ours = [own(seed) for seed in seeds]
    peer = [peer_figures("sb3_wait.py", f"sbx {RUNNING} {seed}", pythons) for seed in seeds]
    steps, each = zip(*peer, strict=True)
    share = median(ours) / (5 * median(each))
    return f"{spread(ours)} s; sbx {spread(each)} s and {spread(steps)} steps for one: {share:.2f} of its time"


def two_ranks(preset, overrides, score, runs):
    """Against one rank, at one budget and with one thread each."""

    def last_row(ranks, seed):
        devices = ("trainer.threads=1", f"trainer.devices={ranks}")
        return timed_fit(preset, CPU, *overrides.split(), *devices, f"seed={seed}").rows[-1]

    one, two = zip(*((last_row(1, seed), last_row(2, seed)) for seed in range(10, 10 + runs)), strict=True)
    scores, seconds = ([[row[key] for row in rows] for rows in (one, two)] for key in (score, "seconds"))
    times = f"{spread(seconds[1])} s against {spread(seconds[0])}: {median(seconds[0]) / median(seconds[1]):.2f}x"
    return f"{score} {spread(scores[1])} against {spread(scores[0])}, in {times}"


def spread(values):
    return f"{median(values):,.0f} ({min(values):,.0f} to {max(values):,.0f})"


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


def cases(pythons, runs):
    return {name: partial(side_by_side, work, pythons, runs) for name, work in WORKS.items()} | {
        "ant": ant_against_bare_physics,
        "wait_point_maze": partial(wait_for_qdaxs_score, pythons, runs),
        "wait_half_cheetah": partial(wait_for_five_cheetahs, pythons, runs),
        **{name: partial(two_ranks, *work, runs) for name, work in RANKS.items()},
    }
