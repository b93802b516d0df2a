"""The search, on archives whose returns after a change are known."""

import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import lit_qd
from lit_qd.networks.spaces import ActionSpace, ObservationPart
from lit_qd.networks.stacked import StackedMLP
from lit_qd.runs.policies import Header, Policies

MLP = StackedMLP((3, 2))


def archive(count=400, kind="elites", noise=0.0):
    """Each policy holds two constant actions, its last two weights. A high first one pays."""
    random = torch.Generator().manual_seed(0)
    weights = torch.randn(count, MLP.parameter_count, generator=random) * torch.tensor([0.01] * 6 + [1, 1])
    descriptor, fitness = torch.rand(count, 2, generator=random), torch.rand(count, generator=random)
    fitness = (fitness + 1 + weights[:, -2].tanh()) / 3
    spaces = {"observations": (ObservationPart((3,)),), "actions": ActionSpace(2), "bounds": ((0, 1), (0, 1))}
    header = Header(kind=kind, mlp=MLP, basis="fresh" if noise else "exact", **spaces)
    spreads = torch.full((count,), noise), 0 * descriptor
    return Policies(header, weights, fitness, descriptor, *spreads, torch.ones(count).long(), torch.zeros(count, 1, 2))


def lame(policies, angle=3.0):
    """Only policies whose two actions point one way keep their fitness."""
    wanted = 0.7 * torch.tensor([math.cos(angle), math.sin(angle)])
    return policies.fitness * torch.exp(-3 * (policies.weights[:, -2:].tanh() - wanted).square().sum(1))


def searched(policies, returns, noise=0.0, **options):
    search = lit_qd.Adaptation(policies, **options)
    while not search.done:
        member = search.ask()
        search.tell(member, returns[member] + noise * torch.randn(()))
    return search


@pytest.mark.parametrize(("factor", "lead"), [(1, 2), (0.01, 2), (100, 1.25)])
def test_it_beats_trying_the_stored_best_after_damage_even_if_returns_shrink_or_grow(factor, lead):
    policies, found, control = archive(), [], []
    for angle in range(1, 6):
        returns = factor * lame(policies, angle)
        search = searched(policies, returns)
        assert search.trials[0].member == policies.best_index() and len(dict(search.trials)) == 12
        found.append(returns[search.best_index()] / returns.max())
        control.append(returns[policies.fitness.topk(12).indices].max() / returns.max())
    assert sum(found) > lead * sum(control)


def test_it_finds_a_goal_that_has_moved():
    policies = archive()
    policies.fitness = -policies.descriptor.norm(dim=1)
    returns = -(policies.descriptor - torch.tensor([0.7, 0.6])).norm(dim=1)
    assert (returns > returns[searched(policies, returns).best_index()]).sum() < 4


@given(st.integers(-12, 12), st.integers(-50, 50), st.integers(-8, 8))
def test_no_unit_changes_the_trials(power, shift, stretch):
    """Powers of two, and eighths of the range, round nothing."""
    policies, unit, length = archive(60), 2.0**power, 2.0**stretch
    policies.fitness = (64 * policies.fitness).round() / 64
    returns = (1024 * lame(policies)).round() / 1024
    other = replace(
        policies,
        header=policies.header.model_copy(update={"bounds": ((0, length), (0, 1))}),
        weights=policies.weights * torch.tensor([length] * 2 + [1] * 6),
        fitness=unit * (policies.fitness + shift),
        descriptor=policies.descriptor * torch.tensor([length, 1]),
    )
    first, second = searched(policies, returns, trials=5), searched(other, unit * (returns + shift), trials=5)
    assert [member for member, _ in first.trials] == [member for member, _ in second.trials]


def test_every_member_is_tried_and_noise_is_averaged():
    returns = torch.tensor([0.0, 0.1, 0.2, 0.9, 0.3])
    exact = searched(archive(5, "members"), returns)
    assert (len(exact.trials), exact.best_index(), exact.ask()) == (5, 3, 3)
    noisy = searched(archive(5, "members", noise=0.3), returns, noise=0.3, trials=20)
    members = [member for member, _ in noisy.trials]
    assert sorted(members[:5]) == list(range(5)) and noisy.best_index() == 3 == max(members, key=members.count)
    assert len(searched(archive(15, "members"), torch.rand(15)).trials) == 15


@pytest.mark.parametrize("count", [1, 2, 30])
def test_failed_trials_and_equal_or_missing_labels(count):
    for fitness in (1.0, math.nan):
        policies = replace(archive(count), fitness=torch.full((count,), fitness), descriptor=torch.empty(count, 0))
        policies.header = policies.header.model_copy(update={"bounds": None})
        search = lit_qd.Adaptation(policies, noisy=True)
        search.tell(failed := search.ask(), math.nan)
        with pytest.raises(lit_qd.InputError, match="finite"):
            search.best_index()
        search.tell(member := search.ask(), -5)
        assert search.best_index() == member and (member != failed or count == 1)


@pytest.mark.parametrize("told", [(9, 1.0), (0.5, 1.0), (0, "fast"), (0, torch.ones(2)), (0, None)])
def test_a_bad_result_is_refused_and_not_kept(told):
    search = lit_qd.Adaptation(archive(9))
    with pytest.raises(lit_qd.InputError, match="below 9"):
        search.tell(*told)
    assert not search.trials
