import itertools
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from lit_qd.diversity.matrix import Diversity, covariance, gershgorin_repair, kernel_gain, log_det_slope, rbf_kernel

seeds = st.integers(0, 10_000)


def random_rows(seed, *shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def test_det_s_of_a_triangle():
    rows = torch.tensor([[0.0, 0], [3, 0], [0, 6]])
    assert_close(covariance(rows), torch.tensor([[3.0, -3], [-3, 12]]))
    assert float(Diversity(0)(rows)) == pytest.approx(27)
    assert float(Diversity(1)(rows)) == pytest.approx(4 * 13 - 9)
    assert Diversity(0).metrics(rows) == pytest.approx({"det_s": 27, "log_det_s": math.log(27), "lambda": 36})


def test_the_repair_of_a_singular_matrix():
    rows = torch.tensor([[1.0, -2], [-1, 2]])  # K = M, so S = [[2, -4], [-4, 8]] is singular
    assert_close(gershgorin_repair(covariance(rows)), torch.tensor([[6.0, -4], [-4, 12]]))
    assert float(Diversity(0)(rows)) == pytest.approx(56)


@given(seeds)
def test_the_repair_is_positive_definite_and_only_applies_when_k_reaches_m(seed):
    assert torch.linalg.eigvalsh(Diversity(1e-9).matrix(random_rows(seed, 5, 16))).min() > 0
    rows = random_rows(seed, 5, 4)
    assert_close(Diversity(0).matrix(rows), covariance(rows))


@given(seeds, st.integers(1, 4))
def test_cloning_a_member_lowers_the_default_diversity(seed, clone):
    simplex = torch.linalg.svd(torch.eye(5).double() - 0.2).U[:, :4]
    rows = simplex + 0.1 * random_rows(seed, 5, 4)
    assert log_det_slope(rows.index_copy(0, torch.tensor([clone]), rows[:1]), 0.01)[0] < log_det_slope(rows, 0.01)[0]


@given(seeds)
def test_with_each_puts_each_candidate_in_each_row(seed):
    rows, candidates, diversity = random_rows(seed, 4, 3), random_rows(seed + 1, 6, 3), Diversity(0.01)
    expected = [[diversity(rows.index_copy(0, torch.tensor([m]), c[None])) for c in candidates] for m in range(4)]
    assert_close(diversity.with_each(rows, candidates), torch.tensor(expected, dtype=torch.float64))


@given(seeds)
def test_kernel_gain_is_the_rise_in_log_det(seed):
    points = random_rows(seed, 6, 2)
    kernel = rbf_kernel(points, points, 0.7) + 0.01 * torch.eye(6)
    assert_close(
        kernel_gain(points[5:], points[:5], 0.7)[0], kernel.logdet() - kernel[:5, :5].logdet(), atol=1e-5, rtol=0
    )


def test_theorem_3_1_by_brute_force():
    """Policies are the 8 sequences of three binary actions, embedded as themselves. The reward is non-Markovian."""
    policies = torch.tensor(list(itertools.product([0.0, 1.0], repeat=3)))
    returns = (policies.sum(1) >= 2).double()  # the optimal policies crowd one corner, so diversity tempts
    populations = torch.tensor(list(itertools.product(range(8), repeat=4)))
    diversity = Diversity(1e-3)
    gap, largest_lambda = 0.99, diversity.matrix(policies[populations]).diagonal(dim1=1, dim2=2).prod(1).max()

    def maximisers(beta):
        value = (1 - beta) * returns[populations].sum(1) + beta * diversity(policies[populations])
        return populations[value >= value.max() - 1e-12]

    bound = float(gap / (gap + largest_lambda))  # Lambda < (1 - beta) gap / beta
    for beta in (0.01, bound / 2, 0.999 * bound):
        assert (returns[maximisers(beta)] == 1).all()
        assert all(len(set(population.tolist())) == 4 for population in maximisers(beta))
    assert bound < 0.995
    assert (returns[maximisers(0.995)] == 0).any(1).all()


@given(seeds)
def test_the_gram_matrix_gives_log_det_s_and_its_slope(seed):
    rows = random_rows(seed, 4, 9).requires_grad_()
    expected = (torch.eye(9) + covariance(rows) / 0.03).logdet()
    assert_close(log_det_slope(rows, 0.03), (expected, *torch.autograd.grad(expected, rows)))
