"""Repeats the speed figures of docs/performance.md. Usage: python bench/speed.py [NAME_OR_PATTERN ...]

Run it on an idle machine. Rates leave out the first iterations, which pay for compiling.
"""

import sys
import time
from fnmatch import fnmatch

import numpy as np
import torch
from timing import rate, timed_fit

import lit_qd
from lit_qd.qd.archive import Archive
from lit_qd.qd.cells import Grid

CPU = "trainer.accelerator=cpu"
FIVE = "algorithm=independent algorithm.evaluation_episodes=1"
TD3 = "learner=td3 task=half_cheetah algorithm.evaluation_episodes=1 budget.iterations=3"
# Stable-Baselines3's defaults.
PPO = "learner=ppo learner.episodes=2 learner.batch_size=64 learner.epochs=10 learner.learning_rate=3e-4"
DQN = "learner=dqn learner.hidden=[64,64] learner.batch_size=32 learner.updates_per_step=0.25 learner.target_steps=1"
TRAP = "budget.iterations=6"

# Name: preset, overrides, what is counted, iterations left out.
FITS = {
    "map_elites_point_maze": ("map_elites_point_maze", "budget.evaluations=60_000", "evaluations", 2),
    "map_elites_point_maze_eager": ("map_elites_point_maze", "budget.iterations=40 compile=false", "evaluations", 2),
    "pga_me_paper": ("paper/pga_me_point_maze", "budget.iterations=3", "iteration", 2),
    "map_elites_ant_trap": ("map_elites_ant_trap", TRAP, "evaluations", 1),
    "ranks_1_ant_trap": ("map_elites_ant_trap", f"{TRAP} trainer.threads=1", "evaluations", 1),
    "ranks_2_ant_trap": ("map_elites_ant_trap", f"{TRAP} trainer.threads=1 trainer.devices=2", "evaluations", 1),
    "td3": (None, f"algorithm=independent {TD3}", "updates", 2),
    "td3_ddm": (None, f"algorithm=ddm {TD3}", "updates", 2),
    "ppo": (None, f"{FIVE} {PPO} task=half_cheetah budget.iterations=6", "env_steps", 1),
    "dqn": (None, f"{FIVE} {DQN} task=gymnasium task.id=CartPole-v1 budget.env_steps=150_000", "env_steps", 2),
}


def ant_against_bare_physics():
    """Steps a second through `fit`, and in a loop that only replays a generation's actions in mujoco.batch."""
    overrides = ("algorithm=map_elites", "task=ant", "task.episode_length=100", "algorithm.batch_size=256")
    through_fit = rate(timed_fit(None, CPU, *overrides, "budget.iterations=4"), "env_steps")
    module = lit_qd.build(lit_qd.configure(None, *overrides))
    task, weights = module.task, module.actor.mlp.initial(256)
    torch.manual_seed(0)
    episodes = module.play(weights)[:, 0]
    torch.manual_seed(0)
    task.reset(256)
    controls, began = task.batch.bind("ctrl"), time.perf_counter()
    for action, alive in zip(episodes.action.numpy().swapaxes(0, 1), episodes.alive.numpy().T, strict=True):
        controls[:256] = action
        task.batch.step(alive.nonzero()[0], task.substeps)
    return f"{through_fit:,.0f} steps/s, bare {int(episodes.length.sum()) / (time.perf_counter() - began):,.0f}"


def archive_insertion():
    """Milliseconds to insert 512 genotypes of 1,000 weights into full archives."""
    results = []
    for side in (50, 500):
        archive, times = Archive(Grid(((0, 1), (0, 1)), (side, side)), 1000), []
        for column in (archive.genotype, archive.fitness, archive.descriptor):
            column.zero_()
        for step in range(100):
            batch = torch.randn(512, 1000), torch.randn(512) + step, torch.rand(512, 2)
            began = time.perf_counter()
            archive.add(*batch)
            times.append(1000 * (time.perf_counter() - began))
        results.append(f"{np.median(times):.2f} ms with {side * side:,} cells")
    return ", ".join(results)


def fit_rate(preset, overrides, counter, skip):
    return f"{rate(timed_fit(preset, CPU, *overrides.split()), counter, skip):,.5g} {counter}/s"


if __name__ == "__main__":
    cases = {name: lambda case=case: fit_rate(*case) for name, case in FITS.items()}
    cases |= {"ant": ant_against_bare_physics, "archive": archive_insertion}
    for name, case in cases.items():
        if any(fnmatch(name, pattern) for pattern in sys.argv[1:] or ["*"]):
            print(f"{name}: {case()}", flush=True)
