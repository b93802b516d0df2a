import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from ribs.archives import CVTArchive, GridArchive
from torch.testing import assert_close

from lit_qd.qd.archive import Archive
from lit_qd.qd.cells import Grid, Voronoi
from lit_qd.qd.scoring import corrected_metrics, novelty

BOX = ((-1.0, 1.0), (0.0, 4.0))
seeds = st.integers(0, 10_000)


def candidates(seed, rows=60):
    """With many ties. A genotype is its own row number, fitness and descriptor."""
    random = torch.Generator().manual_seed(seed)
    fitness = torch.randint(-3, 3, (rows,), generator=random).float()
    descriptor = torch.rand(rows, 2, generator=random) * torch.tensor([2.4, 4.8]) - torch.tensor([1.2, 0.4])
    return torch.cat([torch.arange(rows).unsqueeze(1), fitness.unsqueeze(1), descriptor], dim=1), fitness, descriptor


def contents(archive):
    return {name: column for name, column in archive.elites().items() if name != "path"}


@given(seeds)
def test_a_batch_equals_a_one_at_a_time_loop(seed):
    archive, expected = Archive(Grid(BOX, (3, 4)), 4), {}
    for batch in (candidates(seed), candidates(seed + 1)):
        archive.add(*batch)
        for genotype, fitness, cell in zip(batch[0], batch[1], archive.cells(batch[2]).tolist(), strict=True):
            if cell not in expected or fitness > expected[cell][1]:
                expected[cell] = genotype
    elites = archive.elites()
    assert torch.equal(elites["genotype"], torch.stack([expected[cell] for cell in sorted(expected)]))
    assert torch.equal(elites["genotype"][:, 1], elites["fitness"])
    assert torch.equal(elites["genotype"][:, 2:], elites["descriptor"])


@given(seeds, st.sampled_from([torch.nan, torch.inf, -torch.inf]), st.integers(0, 2))
def test_rows_that_are_not_finite_are_dropped_as_if_absent(seed, poison, column):
    batch, bad = candidates(seed), torch.arange(60) % 3 == 0
    clean, dirty = Archive(Grid(BOX, (3, 4)), 4), Archive(Grid(BOX, (3, 4)), 4)
    clean.add(*(part[~bad] for part in batch))
    batch[1][bad] += 100
    batch[column].view(60, -1)[bad, -1] = poison
    assert torch.equal(dirty.add(*batch).finite, ~bad)
    assert_close(contents(dirty), contents(clean))


@given(seeds)
def test_no_cell_and_no_score_ever_falls(seed):
    """The offset leaves some fitness negative, which must not pull the score down."""
    archive = Archive(Grid(BOX, (6, 6)), 4, offset=1.0)
    for batch in range(5):
        before, score = archive.fitness[:-1].clone(), archive.metrics()["qd_score"]
        archive.add(*candidates(seed + batch, 10))
        assert (archive.fitness[:-1] >= before).all()
        assert archive.metrics()["qd_score"] >= score


def test_descriptors_on_or_past_the_bounds_go_to_the_edge():
    grid = Grid(BOX, (5, 4))
    points = torch.tensor([[-1, 0], [1, 4], [1.0001, -0.0001], [1e10, 1e10], [-1e10, 2.5], [-3e38, 3e38]])
    assert grid(points).tolist() == [0, 19, 16, 19, 2, 3]
    assert grid.outside(points).tolist() == [False, False, True, True, True, True]
    voronoi = Voronoi(BOX, 20)
    assert voronoi(points[3:4]) == voronoi(points[1:2]) == (voronoi.centroids - 1).norm(dim=1).argmin()


@pytest.mark.parametrize("kind", ["grid", "cvt"])
def test_agrees_with_pyribs(kind):
    box = ((-1.0, 1.0), (-1.0, 1.0))
    if kind == "grid":
        cells, oracle = Grid(box, (7, 9)), GridArchive(solution_dim=3, dims=(7, 9), ranges=box, qd_score_offset=-10)
    else:
        cells = Voronoi(box, 40)
        centroids = 2 * cells.centroids.numpy() - 1
        oracle = CVTArchive(solution_dim=3, centroids=centroids, ranges=box, qd_score_offset=-10)
    archive = Archive(cells, 3, offset=10)
    for _ in range(4):
        batch = torch.randn(50, 3), torch.randn(50), 2 * torch.rand(50, 2) - 1
        archive.add(*batch)
        oracle.add(*(part.double().numpy() for part in batch))
    theirs, elites, metrics = oracle.data(), archive.elites(), archive.metrics()
    order = theirs["index"].argsort()
    assert elites["cell"].tolist() == theirs["index"][order].tolist()
    np.testing.assert_array_equal(elites["genotype"], theirs["solution"][order])
    stats = oracle.stats
    assert [metrics[name] for name in ("qd_score", "coverage", "max_fitness")] == pytest.approx(
        [stats.qd_score, float(stats.coverage), stats.obj_max]
    )


def test_cvt_cells_have_about_equal_volume():
    counts = Voronoi(((0, 1),) * 3, 30)(torch.rand(30_000, 3)).bincount(minlength=30)
    assert counts.min() > 500
    assert counts.max() < 1700


def test_parents_are_drawn_evenly_from_filled_cells():
    archive = Archive(Grid(((0, 10),), (10,)), 1)
    places = torch.tensor([[0.5], [4.5], [9.5]])
    archive.add(places, torch.tensor([1.0, -50, 9]), places)
    values, counts = archive.sample(3000).genotype.unique(return_counts=True)
    assert values.tolist() == [0.5, 4.5, 9.5]
    assert counts.min() > 900


def test_corrected_metrics_merge_elites_that_replay_into_one_cell():
    metrics = corrected_metrics(Grid(((0, 4),), (4,)), 1, torch.tensor([1.0, 2, 3]), torch.tensor([[0.2], [0.8], [3]]))
    assert metrics == {"corrected_qd_score": 7, "corrected_coverage": 0.5, "corrected_max_fitness": 3}


def test_novelty_is_the_mean_distance_to_the_nearest():
    assert novelty(torch.tensor([[0.0]]), torch.tensor([[1.0], [-3], [50]]), 2).tolist() == [2]


@given(st.integers(2, 200), st.sampled_from([1, 7, 50]))
def test_counts_and_shares_on_an_edge_go_to_the_cell_that_starts_there(cells, steps_a_cell):
    count = torch.arange(cells * steps_a_cell).float().unsqueeze(1)
    for high, values in ((len(count), count), (1, count / len(count))):
        assert torch.equal(Grid(((0, high),), (cells,))(values), count[:, 0].long() // steps_a_cell)


def test_improvement_is_over_the_earlier_elite_or_the_scores_zero():
    archive = Archive(Grid(((0, 2),), (2,)), 0, offset=10)
    archive.add(torch.zeros(1, 0), torch.tensor([3.0]), torch.tensor([[0.5]]))
    insertion = archive.add(torch.zeros(3, 0), torch.tensor([5.0, 1, -4]), torch.tensor([[0.5], [0.5], [1.5]]))
    assert insertion.improvement.tolist() == [2, -2, 6]
