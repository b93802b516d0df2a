"""Measures task=mujoco on the robots in examples/robots.

    python bench/robots.py stepping [ROBOT ...] [--threads N]
    python bench/robots.py gaits [ROBOT ...] [--out runs/robots] [--seed N] [--minutes M]

`stepping` steps one batch of episodes in each way. It counts processor time, or with several threads the wall's.
`gaits` gives GDA-QD and MAP-Elites the config's minutes, and leaves each run in OUT/ROBOT/ALGORITHM-seedN.
A ROBOT is an example's name, or a config file.
"""

import argparse
import time
from contextlib import closing
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import torch
from gymnasium.envs.mujoco import MujocoEnv
from mujoco.batch import Batch
from timing import CPU, QUIET, timed_command

import lit_qd
from lit_qd.collection.rollout import Rollout
from lit_qd.networks.actor import Actor
from lit_qd.networks.stacked import StackedMLP
from lit_qd.runs.folder import RunFolder
from lit_qd.runs.model_file import read_model
from lit_qd.tasks import make_task
from lit_qd.tasks.builtin.scenery import add_floor

EXAMPLES = Path(__file__).parents[1] / "examples" / "robots"
POLICIES = 256
ALGORITHMS = ("gda_qd", "map_elites")


class RobotEnv(MujocoEnv):
    """The same robot, as its owner would write it for Gymnasium."""

    metadata = {"render_modes": []}  # noqa: RUF012

    def __init__(self, model, xml, substeps, start, hidden, feet, low, high):
        self.given, self.start, self.hidden, self.feet = model, start, hidden, feet
        space = gymnasium.spaces.Box(-np.inf, np.inf, (model.nq - hidden + model.nv + model.na,), np.float64)
        super().__init__(xml, substeps, space)
        self.action_space = gymnasium.spaces.Box(np.float32(low), np.float32(high))

    def _initialize_simulation(self):
        return self.given, mujoco.MjData(self.given)

    def _observation(self):
        return np.concatenate([self.data.qpos[self.hidden :], self.data.qvel, self.data.act])

    def reset_model(self):
        self.set_state(*self.start)
        return self._observation()

    def step(self, action):
        before = self.data.qpos[0]
        self.do_simulation(action, self.frame_skip)
        reward = (self.data.qpos[0] - before) / self.dt - 0.01 * np.square(action).mean()
        touching = self.data.contact.geom.ravel().tolist()
        return (
            self._observation(),
            reward,
            False,
            False,
            {"feet": np.array([foot in touching for foot in self.feet], float)},
        )


def plain_model(task):
    """With its floor, but without the sensors that the task adds."""
    spec = read_model(task.model_file)
    if task.floor_height is not None:
        add_floor(spec, task.floor_height, task.anatomy.size)
    return spec.compile()


def through_gymnasium(task, threads):
    model = plain_model(task)
    hidden = task.nq + task.nv + model.na - task.observation_size
    start, feet = (task.start_qpos, task.start_qvel), [model.geom(foot).id for foot in task.feet]
    arguments = (
        model,
        str(Path(task.model_file).resolve()),
        task.substeps,
        start,
        hidden,
        feet,
        task.actions.low,
        task.actions.high,
    )
    name = f"Robot{len(gymnasium.registry)}-v0"
    gymnasium.register(name, lambda: RobotEnv(*arguments), max_episode_steps=task.episode_length)
    descriptor = f"task.descriptor={{info: [feet], reduce: mean, bounds: {[[0, 1]] * len(feet)}}}"
    workers = f"task.workers={'auto' if threads > 1 else 0}"
    return make_task(
        lit_qd.configure(None, "algorithm=map_elites", "task=gymnasium", f"task.id={name}", descriptor, workers).task
    )


def stepping(config, threads):
    """Endings are looked for but do not come, and every way is fed the actions that one batch of policies chose."""
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    clock = time.process_time if threads == 1 else time.perf_counter
    task = make_task(lit_qd.configure(config, "task.ending.tilt=179.99").task)
    actor = Actor(StackedMLP((task.observation_size, 64, 64, task.actions.size)), False)
    weights = actor.mlp.initial(POLICIES)
    actions = Rollout(task, actor)(weights).action[:, 0].transpose(0, 1).contiguous()
    middle, half, _, _ = task.actions.scaling()
    batch, wrapped = Batch(plain_model(task), POLICIES, threads), through_gymnasium(task, threads)

    def bare():
        yield batch.reset(keyframe=task.keyframe)
        for control in middle + half * actions.numpy():
            batch.ctrl = control
            yield batch.step(nstep=task.substeps)

    def stepped(task):
        """As training does, with the scores read off afterwards."""
        yield (states := [task.reset(POLICIES)])
        for action in actions:
            states.append(task.transition(states[-1], action))
            yield task.observe(states[-1])
        states = torch.stack(states)
        yield task.reward(states[:-1], actions, states[1:]), task.describe(states)

    # The ways take turns step by step, so that a busy machine slows them alike.
    ways = {"bare": bare(), "task=mujoco": stepped(task), "Gymnasium": stepped(wrapped)}
    seconds = dict.fromkeys(ways, 0)
    with closing(wrapped):
        for name, way in [*ways.items()] * (len(actions) + 2):
            began = clock()
            next(way, None)
            seconds[name] += clock() - began
    rates = {name: POLICIES * len(actions) / each for name, each in seconds.items()}
    bare_rate, ours, theirs = rates.values()
    steps = ", ".join(f"{name} {rate:,.0f}" for name, rate in rates.items())
    return f"{ours / bare_rate:.0%} of bare, {ours / theirs:.2f}x Gymnasium. Steps/s: {steps}"


def gaits(config, out, seed, minutes):
    """Runs that are already there are read, not repeated."""
    parts, best = [], []
    for algorithm in ALGORITHMS:
        run, whole = RunFolder(out / Path(config).stem / f"{algorithm}-seed{seed}"), ""
        if not run.finished:
            overrides = (f"algorithm={algorithm}", f"seed={seed}", *[f"budget.minutes={minutes}"] * bool(minutes))
            cost = timed_command("fit", "--config", config, *overrides, *QUIET, CPU, "--out", run.path)
            whole = f", {cost.seconds:.0f} s in all"
        summary = run.summary()
        best.append(summary["max_fitness"])
        details = f"coverage {summary['coverage']:.2f}, {summary['evaluations']:,} episodes{whole}"
        parts.append(f"{algorithm} {best[-1]:.1f} ({details})")
    return f"best gait {', '.join(parts)}: {best[0] / best[1]:.2f}x"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["stepping", "gaits"])
    parser.add_argument("robots", nargs="*", default=sorted(path.stem for path in EXAMPLES.glob("*.yaml")))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("runs/robots"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--minutes", type=float)
    arguments = parser.parse_args()
    for robot in arguments.robots:
        config = robot if Path(robot).is_file() else EXAMPLES / f"{robot}.yaml"
        if arguments.what == "stepping":
            print(f"{robot}: {stepping(config, arguments.threads)}", flush=True)
        else:
            print(f"{robot}: {gaits(config, arguments.out, arguments.seed, arguments.minutes)}", flush=True)


if __name__ == "__main__":
    main()
