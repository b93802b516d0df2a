"""Population methods with their defaults, on tasks with countable ways. Usage: python bench/ways.py [--quick] [...]

Each run takes one core, and adds a row to bench/results/ways.csv. Runs that are already there are not repeated.
`--quick` takes under 15 minutes on two cores. `maze` needs: pip install gymnasium-robotics
"""

from itertools import product
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from running import fitted, markdown, measure, parser_for

HERE = Path(__file__).parent
RESULTS, KEY = HERE / "results" / "ways.csv", ("task", "method", "seed")
RUNNING = 3000
"""The return at which a cheetah counts as running in a direction."""


class Entry(NamedTuple):
    ways: int
    """That five members could hold."""
    config: str | None
    arguments: tuple[str, ...] = ()


def own(name, ways, length, steps=300_000):
    task = (f"task.factory=ways_envs.{name}", f"task.episode_length={length}", "task.way=way", "task.workers=0")
    return Entry(
        ways, None, ("learner=ppo", "learner.hidden=[32,32]", "task=gymnasium", *task, f"budget.env_steps={steps}")
    )


TUNED = {
    "walls": Entry(4, "ddm_ppo_point_walls"),
    "lake_5x5": Entry(4, "ddm_dqn_frozen_lake_5x5"),
    "goals": own("Goals", 4, 40, 150_000),
    "looks": own("Looks", 3, 30),
    "orders": own("Orders", 5, 50),
    "two_mode": Entry(2, "ddm_td3_half_cheetah_two_mode"),
}
HELD_OUT = {
    "cup": Entry(2, str(HERE / "configs" / "cup.yaml"), ("budget.iterations=500",)),
    "fence": Entry(4, str(HERE / "configs" / "fence.yaml")),
    "lake_8x8": Entry(5, "ddm_dqn_frozen_lake_8x8"),
    "maze": own("TwoRoutes", 2, 60),
    "loop": own("Loop", 2, 60),
    "docks": own("Docks", 4, 40),
    "doors": own("Doors", 3, 50),
}
TASKS = TUNED | HELD_OUT
METHODS = {
    "ddm": ("algorithm=ddm",),
    "independent": ("algorithm=independent",),
    "no_encoder": ("algorithm=ddm", "algorithm.encoder.steps=0"),
    "restarts_alone": ("algorithm=independent", "algorithm.restarts=true"),
    "dvd": ("algorithm=dvd",),
    "p3s": ("algorithm=p3s", "algorithm.min_distance=10"),
    "qd_rl": ("algorithm=qd_rl", "algorithm.period=50", "algorithm.novelty_weight=0.3"),
}


def arguments(task, method, seed):
    """QD-RL needs a descriptor, so it is told that the final position is what should differ."""
    entry, told = TASKS[task], ()
    if method == "qd_rl" and entry.config is None:
        told = ("task.descriptor={observation: [0, 1], bounds: [[-1e4, 1e4], [-1e4, 1e4]]}",)
    elif method == "qd_rl" and task == "two_mode":
        told = ("task.descriptor=position",)
    return entry.config, *METHODS[method], *entry.arguments, *told, f"seed={seed}"


def run(task, method, seed):
    from lightning.pytorch.callbacks import LambdaCallback

    own_seconds = []
    note = LambdaCallback(on_train_batch_end=lambda _, m, *rest: own_seconds.append(m.metrics["seconds_diversity"]))
    module = fitted(*arguments(task, method, seed), callbacks=[note])
    final = module.metrics | module.final_metrics
    directions = [round(final.get(f"return_{name}", 0)) for name in ("forward", "backward")]
    ways = final.get("ways", sum(each >= RUNNING for each in directions))
    times = round(final["seconds"]), round(sum(own_seconds) / final["seconds"], 2)
    returns = round(final["return_best"], 2), *directions
    return [task, method, seed, ways, final["good_members"], final["distinct_members"], *returns, *times]


def table(found, tasks, methods, seeds):
    """Median ways, in Markdown. The score is the mean share of the ways that five members could hold."""
    ways = {
        (task, method): median(int(found[task, method, str(seed)]["ways"]) for seed in seeds)
        for task, method in product(tasks, methods)
    }
    rows = [[task, str(TASKS[task].ways), *(f"{ways[task, method]:g}" for method in methods)] for task in tasks]
    scores = (mean(min(1, ways[task, method] / TASKS[task].ways) for task in tasks) for method in methods)
    rows.append(["Score", "", *(f"{score:.2f}" for score in scores)])
    extra = (sum(max(0, ways[task, method] - 1) for task in tasks) for method in methods)
    rows.append(["Ways beyond the first", str(sum(TASKS[task].ways - 1 for task in tasks)), *(f"{n:g}" for n in extra)])
    return markdown(["Task", "Most", *methods], rows)


def main():
    quick = "DDM and the control, on one seed, without the cheetah"
    given = parser_for(__doc__, TASKS, METHODS, [10, 11, 12, 13, 14], quick).parse_args()
    tasks, methods, seeds = given.tasks, given.methods, given.seeds
    if given.quick:
        tasks, methods, seeds = [task for task in tasks if task != "two_mode"], ["ddm", "independent"], seeds[:1]
    wanted = [(task, method, seed) for seed, task, method in product(seeds, tasks, methods)]
    print(table(measure(RESULTS, KEY, run, wanted, given), tasks, methods, seeds))


if __name__ == "__main__":
    main()
