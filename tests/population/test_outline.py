import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from lit_qd.population.outline import distances, frechet, outline, widest_gaps


def test_an_outline_averages_long_episodes_repeats_short_ones_and_ignores_what_follows_the_end():
    steps = torch.tensor([[1, 3, 5, 7, 9, 11], [1, 3, torch.nan, 0, 0, 99]]).unsqueeze(-1)
    assert outline(steps, torch.tensor([6, 2]), 3)[..., 0].tolist() == [[2, 6, 10], [1, 1, 3]]


@given(st.integers(0, 10_000), st.integers(1, 7))
def test_frechet_equals_its_recursion(seed, points):
    gaps = torch.rand(points, points, generator=torch.Generator().manual_seed(seed))

    def walk(left, right):
        before = [
            walk(i, j) for i, j in [(left - 1, right), (left, right - 1), (left - 1, right - 1)] if min(i, j) >= 0
        ]
        return max(float(gaps[left, right]), min(before, default=0))

    assert float(frechet(gaps)) == walk(points - 1, points - 1)


def test_order_counts_and_pace_does_not():
    paths = torch.tensor([[0, 1, 2, 1, 0, -1, 0], [0, 0, 1, 2, 1, 0, -1], [0, -1, 0, 1, 2, 1, 0]]).float()
    paths = torch.cat([paths, torch.zeros(3, 1)], dim=1)
    assert distances(paths.view(3, 1, -1, 1))[0].tolist() == [0, 0, 1]


def test_a_chain_of_small_steps_links_its_ends():
    places = torch.tensor([0.0, 1, 2, 3, 5])
    assert_close(widest_gaps((places - places.unsqueeze(1)).abs())[0], torch.tensor([0.0, 1, 1, 1, 2]))
