"""CMA-MAE beside pyribs' separable one, on the 100-dimensional sphere. Usage: python bench/sphere.py [ITERATIONS]

The task and settings are those of Fontaine and Nikolaidis, "Covariance Matrix Adaptation MAP-Annealing".
"""

import sys
import time

import numpy as np
import torch
from ribs.archives import GridArchive
from ribs.emitters import EvolutionStrategyEmitter
from ribs.schedulers import Scheduler

from lit_qd.qd.archive import Archive
from lit_qd.qd.cells import Grid
from lit_qd.qd.emitters.base import Results, Search
from lit_qd.qd.emitters.cma import Cma
from lit_qd.settings.qd import CmaSettings

SIZE, EDGE, SHAPE, STRATEGIES, POPULATION, SIGMA, RATE = 100, 5.12, (100, 100), 15, 36, 0.5, 0.01
BOUNDS = ((-SIZE / 2 * EDGE, SIZE / 2 * EDGE),) * 2


def sphere(x):
    """Fitness from 0 to 100 with its peak off centre, and the sums of each half of the clipped coordinates."""
    fitness = 100 * (1 - np.square(x - 0.4 * EDGE).sum(1) / (SIZE * (1.4 * EDGE) ** 2))
    clipped = np.where(abs(x) <= EDGE, x, EDGE / np.where(x == 0, 1, x))
    return fitness, clipped.reshape(len(x), 2, -1).sum(2)


def ours(seed):
    torch.manual_seed(seed)
    archive, origin = Archive(Grid(BOUNDS, SHAPE), SIZE), torch.zeros(1, SIZE)
    archive.add(origin, *map(torch.from_numpy, sphere(origin.numpy())))
    settings = CmaSettings(strategies=STRATEGIES, sigma=SIGMA, archive_rate=RATE)
    emitter = Cma(Search(archive, None, None), settings, STRATEGIES * POPULATION)

    def step():
        children = emitter.ask(STRATEGIES * POPULATION)
        scored = children, *map(torch.from_numpy, sphere(children.numpy()))
        insertion = archive.add(*scored)
        emitter.tell(Results(*scored, insertion.cell, insertion.added, insertion.improvement))

    return step, lambda: archive.metrics()["qd_score"]


def theirs(seed):
    grid = {"solution_dim": SIZE, "dims": SHAPE, "ranges": BOUNDS, "seed": seed}
    archive, results = GridArchive(learning_rate=RATE, threshold_min=0, **grid), GridArchive(**grid)
    rules = {"es": "sep_cma_es", "ranker": "imp", "selection_rule": "mu", "restart_rule": "basic"}
    emitters = [
        EvolutionStrategyEmitter(archive, x0=np.zeros(SIZE), sigma0=SIGMA, batch_size=POPULATION, seed=own, **rules)
        for own in range(100 * seed, 100 * seed + STRATEGIES)
    ]
    scheduler = Scheduler(archive, emitters, results)
    return lambda: scheduler.tell(*sphere(scheduler.ask())), lambda: results.data("objective").clip(0).sum()


if __name__ == "__main__":
    iterations = int(sys.argv[1]) if sys.argv[1:] else 10_000
    for seed in (10, 11, 12):
        for name, make in {"lit_qd": ours, "pyribs": theirs}.items():
            step, score = make(seed)
            step()  # pyribs compiles here
            began = time.perf_counter()
            for _ in range(iterations - 1):
                step()
            print(f"{name}, seed {seed}: QD-score {score():,.0f} in {time.perf_counter() - began:.1f} s", flush=True)
