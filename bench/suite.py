"""Archive algorithms with their defaults on ten tasks. Usage: python bench/suite.py [--quick] [--tasks ...] [...]

Each run takes one core, and adds a row to bench/results/suite.csv. Runs that are already there are not repeated.
`--quick` takes under 15 minutes on two cores. LunarLander needs SWIG, then: pip install "gymnasium[box2d]"
"""

from itertools import product
from pathlib import Path
from statistics import geometric_mean, median

from running import fitted, markdown, measure, parser_for

RESULTS = Path(__file__).parent / "results" / "suite.csv"
SHORT = "task.episode_length=100"


def gymnasium(env, descriptor, *more):
    return ("task=gymnasium", f"task.id={env}", f"task.descriptor={descriptor}", "task.workers=0", *more)


TUNED = {
    "point_maze": ("task=point_maze",),
    "point_maze_random": ("task=point_maze", "task.random_start=true"),
    "ant_trap": ("task=ant_trap",),
    "half_cheetah": ("task=half_cheetah", SHORT),
    "walker2d": ("task=walker2d", SHORT),
}
HELD_OUT = {
    "hopper": ("task=hopper", SHORT),
    "ant": ("task=ant", SHORT),
    "swimmer": gymnasium("Swimmer-v5", "{info: [x_position, y_position], bounds: [[-2, 2], [-2, 2]]}", SHORT),
    "pusher": gymnasium("Pusher-v5", "{observation: [14, 15], bounds: [[-0.9, 0.9], [-1.5, 0.3]]}"),
    "lander": gymnasium(
        "LunarLander-v3",
        "{observation: [0, 1], bounds: [[-1, 1], [-0.2, 1.6]]}",
        "task.kwargs={continuous: true, enable_wind: true}",
        "task.episode_length=200",
    ),
}
TASKS = TUNED | HELD_OUT
METHODS = {name: (f"algorithm={name}",) for name in ("gda_qd", "da_qd", "map_elites", "cma_mae", "dcrl_me")}
METHODS["no_critic"] = ("algorithm=gda_qd", "algorithm.actor.critic=false")
METHODS["always_critic"] = ("algorithm=gda_qd", "algorithm.actor.critic=true")
WITH_CRITIC = ("half_cheetah", "walker2d", "hopper", "ant")
"""By default, since their descriptors are means."""
SCORES = ("qd_score", "coverage", "max_fitness")
KEY = ("task", "method", "evaluations", "seed")


def same_as(task, method):
    """An ablation that changes nothing on a task is GDA-QD's own run."""
    return "gda_qd" if method == ("always_critic" if task in WITH_CRITIC else "no_critic") else method


def run(task, method, evaluations, seed):
    """On a noisy task the scores are corrected ones, from two fresh episodes an elite."""
    own = (f"budget.evaluations={evaluations}", f"seed={seed}", "archive.replays=2")
    module = fitted(None, *METHODS[method], *TASKS[task], *own)
    scores = [module.final_metrics.get(f"corrected_{name}", module.metrics[name]) for name in SCORES]
    return [task, method, evaluations, seed, *(round(each, 3) for each in scores), round(module.metrics["seconds"])]


def table(found, tasks, methods, evaluations, seeds):
    """Median QD-scores, in Markdown. The last row is the geometric mean of each method's over the first's."""
    scores = {
        (task, method): median(
            float(found[task, same_as(task, method), str(evaluations), str(seed)]["qd_score"]) for seed in seeds
        )
        for task, method in product(tasks, methods)
    }
    rows = [[task, *(f"{scores[task, method] / 1e3:.1f}k" for method in methods)] for task in tasks]
    leads = (geometric_mean(scores[task, methods[0]] / scores[task, method] for task in tasks) for method in methods)
    rows.append([f"Lead of {methods[0]}", *(f"{lead:.2f}" for lead in leads)])
    return markdown(["Task", *methods], rows)


def main():
    parser = parser_for(__doc__, TASKS, METHODS, [10, 11, 12], "GDA-QD and MAP-Elites, on one seed")
    parser.add_argument("--evaluations", type=int, default=2560)
    given = parser.parse_args()
    methods, seeds = (["gda_qd", "map_elites"], given.seeds[:1]) if given.quick else (given.methods, given.seeds)
    runs = product(seeds, given.tasks, methods)
    wanted = dict.fromkeys((task, same_as(task, method), given.evaluations, seed) for seed, task, method in runs)
    print(table(measure(RESULTS, KEY, run, wanted, given), given.tasks, methods, given.evaluations, seeds))


if __name__ == "__main__":
    main()
