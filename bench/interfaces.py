"""The other commands and the Python interface, on small and large runs, and the wait for a first iteration."""

import os
import shutil
import timeit
from functools import cache, partial
from pathlib import Path

import torch
from timing import CPU, QUIET, seconds_until, timed_command

import lit_qd
from lit_qd.qd.archive import Archive
from lit_qd.qd.cells import Grid
from lit_qd.runs.folder import RunFolder

# A maze without walls fills its archive quickly.
OPEN_FIELD = (
    "algorithm=map_elites",
    "task=point_maze",
    "task.walls=[]",
    "task.episode_length=25",
    "algorithm.iso_sigma=0.05",
)
SIZES = {
    "small": ("budget.iterations=30",),
    "large": ("archive.shape=[158,158]", "algorithm.batch_size=5120", "budget.iterations=30"),
}
ROBOT = ("task=mujoco", f"task.xml={Path(__file__).parents[1] / 'examples/robots/quadruped.xml'}")
COPIES = {"small": 10, "large": 100}
PRESETS = (
    "map_elites_point_maze",
    "gda_qd_point_maze",
    "gda_qd_ant_trap",
    "ddm_ppo_point_walls",
    "ddm_td3_half_cheetah",
)


@cache
def finished_run(scratch, size):
    timed_command("fit", CPU, *QUIET, *OPEN_FIELD, *SIZES[size], "--out", scratch / size)
    return scratch / size


def on_runs(scratch, command, *arguments):
    runs = [finished_run(scratch, size) for size in SIZES]
    return "; ".join(f"{len(lit_qd.load(run)):,} elites: {timed_command(command, run, *arguments)}" for run in runs)


def check():
    return "; ".join(f"{size}: {timed_command('check', CPU, *OPEN_FIELD, *more)}" for size, more in SIZES.items())


def compare(scratch):
    def cost(count):
        for copy in range(count):
            shutil.copytree(
                finished_run(scratch, "small"), scratch / f"copies{count}" / str(copy), copy_function=os.link
            )
        return timed_command("compare", scratch / f"copies{count}", "--out", scratch / "compared")

    return "; ".join(f"{count} runs: {cost(count)}" for count in COPIES.values())


def sweep(scratch):
    file, short = scratch / "sweep.yaml", (CPU, *QUIET, *OPEN_FIELD, "budget.iterations=2")
    file.write_text("method: grid\nparameters: {seed: {values: [0, 1, 2, 3]}}\ncommand: [fit, '${args_no_hyphens}']")
    first, again = (timed_command("sweep", file, *short, "--out", scratch / "swept") for _ in range(2))
    return f"4 runs of 2 iterations: {first}; once they have finished: {again}"


def milliseconds(function, *arguments):
    return f"{1000 * min(timeit.repeat(partial(function, *arguments), number=1, repeat=5)):.3g} ms"


@torch.no_grad()
def python(scratch):
    lines = [f"configure {milliseconds(lit_qd.configure, 'gda_qd_point_maze')}"]
    for size in SIZES:
        run = finished_run(scratch, size)
        policies = lit_qd.load(run)
        lines.append(
            f"{len(policies):,} elites: load {milliseconds(lit_qd.load, run)}, "
            f"nearest {milliseconds(policies.nearest, [0, 0])}, resume {milliseconds(lit_qd.resume, run)}"
        )
    calls = (f"{rows:,} rows {milliseconds(policies.best(), torch.rand(rows, 2))}" for rows in (1, 10_000))
    return "\n    ".join([*lines, f"a policy on {', on '.join(calls)}"])


def insertion():
    """Of 512 genotypes of 1,000 weights into full archives."""

    def cost(side):
        archive = Archive(Grid(((0, 1), (0, 1)), (side, side)), 1000)
        for column in (archive.genotype, archive.fitness, archive.descriptor):
            column.zero_()
        genotype = torch.randn(512, 1000)
        return milliseconds(lambda: archive.add(genotype, torch.randn(512), torch.rand(512, 2)))

    return "; ".join(f"{side * side:,} cells: {cost(side)}" for side in (50, 500))


def first_iteration(preset):
    """From the command to its first row of metrics. The first of two starts warms the caches."""
    return f"{[seconds_until(bool, '--config', preset, CPU) for _ in range(2)][1]:.1f} s"


def robot(scratch):
    """Commands on a robot's archive, of the usual run and of one with ten times the episodes."""
    lines = []
    for evaluations in (512, 5120):
        run, common = scratch / f"robot{evaluations}", (CPU, *QUIET, "algorithm=map_elites", *ROBOT)
        costs = {
            "fit": timed_command("fit", *common, f"budget.evaluations={evaluations}", "--out", run),
            "adapt": timed_command("adapt", run, "task.gravity_scale=1.2"),
            "init": timed_command("fit", *common, f"init={run}", "budget.iterations=1", "--out", f"{run}_again"),
        }
        summary = RunFolder(run).summary()
        lines.append(
            f"{len(lit_qd.load(run)):,} elites, trained for {summary['seconds']:.0f} s: "
            + "; ".join(f"{name} {cost}" for name, cost in costs.items())
        )
    return "\n    ".join(lines)


def cases(scratch):
    return {
        "list": partial(timed_command, "list"),
        "check": check,
        "report": partial(on_runs, scratch, "report"),
        "evaluate": partial(on_runs, scratch, "evaluate"),
        "render": partial(on_runs, scratch, "render", "--best", "--out", scratch / "best.gif"),
        "export": partial(on_runs, scratch, "export", "--best", "--out", scratch / "best.onnx"),
        "compare": partial(compare, scratch),
        "sweep": partial(sweep, scratch),
        "python": partial(python, scratch),
        "robot": partial(robot, scratch),
        "insertion": insertion,
    } | {f"start_{preset}": partial(first_iteration, preset) for preset in PRESETS}
