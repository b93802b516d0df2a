import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from ribs.archives import GridArchive
from torch.testing import assert_close

from lit_qd.errors import InputError
from lit_qd.qd.cells import Grid
from lit_qd.qd.emitters.cma import DiagonalCma, Thresholds
from tests.helpers import TINY, fit, module_for


@given(st.integers(0, 999), st.sampled_from([0.0, 0.01, 0.3, 1.0]))
def test_thresholds_equal_pyribs(seed, rate):
    bounds, random = ((-1.0, 1.0), (0.0, 4.0)), np.random.default_rng(seed)
    theirs = GridArchive(solution_dim=1, dims=(4, 3), ranges=bounds, learning_rate=rate, threshold_min=-1.0)
    cells, ours = Grid(bounds, (4, 3)), Thresholds(12, -1.0, rate)
    for _ in range(6):
        fitness, descriptor = random.normal(size=40), random.uniform((-1, 0), (1, 4), (40, 2))
        lead = ours(cells(torch.tensor(descriptor)), torch.tensor(fitness))
        assert_close(lead, torch.tensor(theirs.add(np.zeros((40, 1)), fitness, descriptor)["value"]))
    data, expected = theirs.data(), torch.full((12,), -1.0, dtype=torch.float64)
    expected[data["index"].astype(int)] = torch.tensor(data["threshold"])
    assert_close(ours.value, expected)


@pytest.mark.learning
def test_it_learns_each_axis_scale_and_says_when_it_has_converged():
    strategies, scales = DiagonalCma(3, size=10, population=16, sigma=0.5), torch.logspace(0, 2, 10)
    strategies.start(torch.ones(3, dtype=torch.bool), torch.zeros(3, 10))

    def step():
        samples = strategies.sample()
        return strategies.update(samples, -((samples - 1) * scales).square().sum(-1))

    assert not any(step().any() for _ in range(70))
    assert ((strategies.variance[:, 0] / strategies.variance[:, -1]).sqrt() > 10).all()
    assert any(step().all() for _ in range(200))
    assert_close(strategies.mean, torch.ones(3, 10), atol=1e-3, rtol=0)


@pytest.mark.learning
def test_ranking_by_thresholds_covers_more_than_ranking_by_fitness():
    def coverage(rate):
        sizes = ("algorithm.batch_size=64", "algorithm.sigma=0.05", "archive.shape=[20,20]", "task.walls=[]")
        return fit(*TINY["cma_mae"], *sizes, f"algorithm.archive_rate={rate}", "budget.iterations=80").metrics[
            "coverage"
        ]

    assert coverage(0.1) > 1.3 * coverage(0)


def test_strategies_must_share_the_batch_equally():
    assert module_for(*TINY["cma_mae"], "algorithm.batch_size=100").emitter.idle.shape == (2,)
    with pytest.raises(InputError, match="multiple of strategies"):
        module_for(*TINY["cma_mae"], "algorithm.strategies=3")
