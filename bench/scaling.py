"""Every algorithm at its defaults on a task that it has no preset for, then with one size ten times as large."""

from functools import partial

from timing import CPU, timed_fit

SKIP = 1
BATCH = "task=point_walls algorithm.batch_size=256"
BATCHES = f"{BATCH} budget.iterations=4"
NOISY = "task=point_maze task.random_start=true task.episode_length=50"
MEMBERS = "task=point_maze task.episode_length=25 budget.iterations=4"
OFF_POLICY = f"{MEMBERS} learner.random_steps=0 learner.updates_per_step=0.25"
DQN = "learner=dqn task=gymnasium task.id=MountainCar-v0 task.episode_length=25 budget.iterations=4"

ARCHIVES = ("map_elites", "cma_mae", "pga_me", "da_qd", "gda_qd", "es", "ns_es", "nsr_es", "nsra_es")

BY_BATCH = {
    "batch": "algorithm.batch_size=2560",
    "cells": "archive.shape=[158,158]",
    "length": "task.episode_length=500",
}
BY_MEMBERS = {"members": "algorithm.members=50", "length": "task.episode_length=250"}

SETUPS = {
    **{name: (f"algorithm={name} {BATCHES}", BY_BATCH) for name in ARCHIVES},
    "dcrl_me": (f"algorithm=dcrl_me {BATCH} budget.iterations=2", BY_BATCH),
    "map_elites_replays": (f"algorithm=map_elites {BATCHES} {NOISY}", BY_BATCH),
    "map_elites_compiled": (f"algorithm=map_elites {BATCHES} compile=true", BY_BATCH),
    **{
        f"{name}_ppo": (f"algorithm={name} learner=ppo {MEMBERS}", BY_MEMBERS)
        for name in ("independent", "ddm", "ddm_published", "dvd", "p3s", "qd_rl")
    },
    "ddm_ppo_memory": (f"algorithm=ddm learner=ppo {MEMBERS} task.memory=true", BY_MEMBERS),
    "ddm_td3": (f"algorithm=ddm learner=td3 {OFF_POLICY}", BY_MEMBERS),
    "ddm_dqn": (f"algorithm=ddm {DQN}", BY_MEMBERS),
    **{name: (f"algorithm={name} learner=sac {OFF_POLICY}", BY_MEMBERS) for name in ("diayn", "smerl")},
}


def growth(overrides, larger):
    def measured(*more):
        fit = timed_fit(None, CPU, "compile=false", *overrides.split(), *more)
        return fit, 1 / fit.rate("iteration", SKIP)

    usual, seconds = measured()
    lines = [f"{usual.rate('env_steps', SKIP):,.0f} env_steps/s, {usual.cost.megabytes:,.0f} MB ({usual.shares(SKIP)})"]
    for size, override in larger.items():
        fit, longer = measured(override)
        memory = fit.cost.megabytes / usual.cost.megabytes
        lines.append(f"10x {size}: {longer / seconds:.1f}x the time, {memory:.1f}x the memory ({fit.shares(SKIP)})")
    return "\n    ".join(lines)


def cases():
    return {name: partial(growth, *setup) for name, setup in SETUPS.items()}
