import re

import numpy as np
import pytest
import torch
import yaml
from matplotlib.figure import Figure
from matplotlib.path import Path

import lit_qd
from lit_qd.qd.cells import Grid, Voronoi
from lit_qd.reports.archive_map import archive_map
from lit_qd.reports.figures import picture
from lit_qd.reports.paths import paths_of, same_units
from lit_qd.settings.descriptor import DescriptorSettings
from tests.reports.support import cli
from tests.reports.synthetic import scattered, with_archive

SQUARE = Grid(((0.0, 5.0),) * 2, (50, 50))
METRES = {"x_label": "x (m)", "y_label": "z (m)"}


@pytest.fixture
def elites(trained):
    return lit_qd.load(trained("maze"))


@pytest.mark.parametrize(
    ("name", "own"),
    [
        ("maze", {"imagined_against_real", "operators"}),
        ("lake", {"diversity", "embeddings"}),
        ("cheetah", {"two_modes"}),
    ],
)
def test_a_run_gets_the_pictures_that_apply_and_a_page_that_fetches_nothing(run, name, own):
    folder = run(name)
    assert cli("report", folder) == 0
    assert {path.stem for path in (folder / "plots").iterdir()} == {"archive", "paths", "learning_curves"} | own
    text = (folder / "report.html").read_text()
    assert re.findall(r'\b(?:src|href)="(?!data:|#)', text) == [] and str(folder.parent) not in text


@pytest.mark.parametrize("shape", [(7,), (5, 3), (4, 3, 2), (2, 3, 2, 4)], ids=str)
@pytest.mark.parametrize("kind", [Grid, Voronoi])
def test_the_picture_names_every_axis_and_shows_the_best_of_each_place(elites, kind, shape):
    bounds = ((-2.0, 6.0), (10.0, 11.0), (0.0, 1.0), (0.0, 1.0))[: len(shape)]
    cells = Grid(bounds, shape) if kind is Grid else Voronoi(bounds, int(np.prod(shape)))
    descriptor, fitness, names = scattered(cells, 50), torch.randn(50), tuple("abcd"[: len(shape)])
    figure = Figure()
    archive_map(with_archive(elites, cells, descriptor, fitness, descriptor_names=names)).draw(figure)
    panels = figure.axes[:-1]
    assert {label for panel in panels for label in (panel.get_xlabel(), panel.get_ylabel())} - {""} == set(names)
    assert figure.get_suptitle() == f"{len(cells(descriptor).unique())} of {cells.count} cells filled"
    for panel in panels:
        columns = dict(zip(names, descriptor.T.numpy(), strict=True)) | {"": np.full(50, 0.5)}
        spots = np.stack([columns[panel.get_xlabel()], columns[panel.get_ylabel()]], axis=1)
        assert np.allclose(panel.lines[0].get_xydata(), spots[fitness.argmax()])
        tiles = panel.collections[0]
        for outline, value in zip(tiles.get_paths(), np.ma.filled(tiles.get_array(), np.nan).ravel(), strict=True):
            inside = fitness.numpy()[Path(outline.vertices).contains_points(spots)]
            assert value == inside.max() if len(inside) else np.isnan(value)


def test_trials_are_numbered_where_their_policies_are(elites, tmp_path):
    with picture(tmp_path / "trials.png") as figure:
        archive_map(elites).draw(figure, trials=[3, 1, 3], chosen=1)
    marks = {text.get_text(): tuple(text.xy) for text in figure.axes[0].texts}
    assert marks == {"1, 3": tuple(elites.descriptor[3].tolist()), "2": tuple(elites.descriptor[1].tolist())}


def test_whole_numbers_get_a_cell_each_but_shares_of_0_and_1_do_not(elites, trained):
    assert " of 16 cells" in archive_map(lit_qd.load(trained("lake"))).title
    counts = torch.tensor([[0.0, 1], [1, 2], [2, 3], [5, 4]])
    assert archive_map(with_archive(elites, SQUARE, counts, torch.ones(4))).title == "4 of 36 cells filled"
    assert archive_map(with_archive(elites, SQUARE, counts % 2, torch.ones(4))).title == "2 of 2,500 cells filled"


def walking(elites, *points, layout, reduce=None):
    paths = torch.tensor([points], dtype=torch.float32)
    source = reduce and DescriptorSettings(info=("a", "b"), reduce=reduce)
    return paths_of(with_archive(elites, SQUARE, paths[:, -1], torch.ones(1), paths, layout=layout), source)


@pytest.mark.parametrize(
    ("layout", "joined"),
    [
        ({"walls": [((1, -1), (1, 0.5))]}, [False, True, True]),
        ({"walls": [((3, 0.5), (9, 0.5))]}, [True, True, True]),
        ({"walls": [((3, 0.5), (9, 0.5))], "wall_width": 0.8}, [True, False, True]),
        ({"holes": [((2.5, -0.5), (3.5, 0.5))]}, [True, False, True]),
    ],
)
def test_samples_are_not_joined_through_a_wall_or_across_a_corner(elites, layout, joined):
    paths = walking(elites, (0, 0), (2, 0), (4, 2), (4, 3), layout=layout)
    assert paths.joined.tolist() == [joined]
    assert np.isnan(paths.line(0)[:, 0]).sum() == joined.count(False)


def test_a_path_is_a_map_to_scale_or_a_trace_but_never_flags(elites):
    stroll = (0, 1), (4, 1.5), (8, 2)
    assert walking(elites, *stroll, layout=METRES).scene.to_scale
    assert not walking(elites, *stroll, layout={"x_label": "angle", "y_label": "speed"}).scene.to_scale
    assert walking(elites, *stroll, layout=METRES).traced == ()
    assert walking(elites, *stroll, layout=METRES, reduce="mean").traced == (0, 1)
    assert walking(elites, (0, 1), (150, 1.5), (300, 2), layout=METRES).traced == (0, 1)
    assert walking(elites, (0, 1), (1, 1.5), (0, 2), layout={}, reduce="mean").traced == (1,)
    assert walking(elites, (0, 1), (1, 0), (1, 1), layout={}, reduce="mean") is None


def test_a_start_that_reset_did_not_report_is_not_drawn_at_the_origin(elites):
    assert np.isnan(walking(elites, (0, 0), (10, 20), (11, 21), (12, 22), layout={}, reduce="final").points[0, 0]).all()
    assert np.isfinite(walking(elites, (0, 0), (1, 1), (2, 2), (3, 3), layout={}, reduce="final").points).all()


def test_units_are_read_from_labels():
    assert same_units("east (m)", "north (m)") and same_units("final x_position", "final y_position")
    assert not any(same_units(*pair) for pair in [("x (m)", "x (m/s)"), ("obs[0]", "obs[1]"), ("x", "x_velocity")])


def test_walls_are_drawn_only_under_a_descriptor_that_is_the_position(elites):
    assert archive_map(elites).ground.shapes
    elites.descriptor = elites.descriptor.flip(1)
    assert archive_map(elites).ground is None


def test_a_report_needs_no_trust_no_summary_and_no_finite_member(run):
    folder = run("lake")
    config = yaml.safe_load((folder / "config.yaml").read_text())
    config["task"] = {"name": "custom", "factory": "not_a_module.Task"}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    (folder / "summary.json").unlink()
    policies = lit_qd.load(folder)
    for tensor in (policies.fitness, policies.paths, policies.extras["embeddings"]):
        tensor.fill_(torch.nan)
    policies.save(folder / "policies.safetensors")
    assert cli("report", folder) == 0
    assert "has not finished" in (folder / "report.html").read_text()


def test_bad_folders(run, tmp_path, capsys):
    assert cli("report", tmp_path) == 2
    assert "not a run folder" in capsys.readouterr().err
    folder = run("lake")
    (folder / "policies.safetensors").write_bytes(b"half")
    assert cli("report", folder) == 2
    assert "damaged" in capsys.readouterr().err
