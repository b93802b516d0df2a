import html
import json
import re
import shlex
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import torch
import yaml
from matplotlib.path import Path

import lit_qd
from lit_qd.qd.cells import Grid, Voronoi
from lit_qd.reports import page
from lit_qd.reports.archive_map import archive_map
from lit_qd.reports.figures import picture
from tests.reports.support import cli

MARKUP = "</script><img src=x onerror=document.title='hit'> $\\oops$"


@pytest.mark.parametrize(
    ("name", "own"),
    [
        ("maze", {"imagined_against_real", "operators"}),
        ("lake", {"diversity", "embeddings"}),
        ("cheetah", {"two_modes"}),
    ],
)
def test_a_run_gets_the_pictures_that_apply_all_inside_its_page(run, name, own):
    folder = run(name)
    assert cli("report", folder) == 0
    assert {path.stem for path in (folder / "plots").iterdir()} == {"archive", "paths", "learning_curves"} | own
    text = (folder / "report.html").read_text()
    assert re.findall(r'\b(?:src|href)="([^,"]*)', text) == ["data:image/png;base64"] * (3 + len(own))


def with_archive(policies, cells, descriptors):
    cell = cells(descriptors)
    extras = {"archive_cell": cell, "archive_fitness": cell.float()}
    if isinstance(cells, Voronoi):
        extras["centroids"] = cells.low + cells.centroids * (cells.high - cells.low)
    about = {"bounds": cells.bounds, "grid": getattr(cells, "shape", None), "descriptor_is_position": False}
    return replace(policies, header=policies.header.model_copy(update=about), extras=extras)


@pytest.mark.parametrize("cut", [(7,), (5, 3), (4, 3, 2), (2, 3, 2, 4), 30], ids=str)
@pytest.mark.parametrize("kind", [Grid, Voronoi])
def test_each_cell_is_drawn_where_its_descriptors_are(trained, tmp_path, kind, cut):
    shape = cut if isinstance(cut, tuple) else (cut, 1)
    bounds = ((-2.0, 6.0), (10.0, 11.0), (0.0, 1.0), (0.0, 1.0))[: len(shape)]
    cells = Grid(bounds, shape) if kind is Grid else Voronoi(bounds, int(np.prod(shape)))
    descriptors = cells.low + torch.rand(50, len(shape)) * (cells.high - cells.low)
    drawn = archive_map(with_archive(lit_qd.load(trained("maze")), cells, descriptors))
    middles = np.array([corners.mean(0) for corners in drawn.polygons])
    assert len(np.unique(middles, axis=0)) == len(cells(descriptors).unique())
    if len(shape) <= 2:
        points = np.pad(descriptors.numpy(), ((0, 0), (0, 1)), constant_values=0.5)[:, :2]
        assert all(Path(corners).contains_point(point) for corners, point in zip(drawn.polygons, points, strict=True))
    elif kind is Grid:
        tiles = Grid(bounds[:2], shape[:2])
        assert tiles(torch.tensor(middles)).equal(tiles(descriptors[:, :2]))
    if len(shape) in (1, 4):
        with picture(tmp_path / "archive.png") as figure:
            drawn.draw(figure)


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


def test_a_large_archive_shows_its_best_cells(run, monkeypatch):
    monkeypatch.setattr(page, "MOST_CELLS", 3)
    folder = run("noisy")
    assert cli("report", folder) == 0
    shown = re.findall(r'<polygon data-policy="(\d+)"', (folder / "report.html").read_text())
    assert set(map(int, shown)) == set(lit_qd.load(folder).fitness.topk(3).indices.tolist())


def test_bad_folders(run, tmp_path, capsys):
    assert cli("report", tmp_path) == 2
    assert "not a run folder" in capsys.readouterr().err
    folder = run("lake")
    (folder / "policies.safetensors").write_bytes(b"half")
    assert cli("report", folder) == 2
    assert "damaged" in capsys.readouterr().err


# The click goes to whatever is on top at the target's middle, as a mouse's would.
CLICK = """<script>
const target = document.querySelector('%s');
target.scrollIntoView({block: "center"});
const box = target.getBoundingClientRect();
document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2).dispatchEvent(new MouseEvent("click", {bubbles: true}));
document.body.textContent = JSON.stringify({
  title: document.title, text: document.body.innerText, facts: byId("facts").textContent,
  command: byId("export").textContent, points: byId("path").points.length,
  pictures: [...document.images].map((image) => image.alt),
});
</script>"""  # noqa: E501


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
@pytest.mark.parametrize(("name", "tag"), [("maze", "polygon"), ("lake", "button")])
def test_a_click_in_a_browser_shows_the_policy_and_names_stay_text(run, tmp_path, name, tag):
    folder = run(name, "it's <b>$(mine) é")
    policies = lit_qd.load(folder)
    policies.header.layout["x_label"] = MARKUP
    policies.header.routes = (MARKUP,) * len(policies.header.routes)
    policies.save(folder / "policies.safetensors")
    assert cli("report", folder) == 0
    index = 1 if policies.best_index() == 2 else 2
    clicked = tmp_path / "clicked.html"
    clicked.write_text((folder / "report.html").read_text() + CLICK % f'{tag}[data-policy="{index}"]')

    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    options = ["--headless", "--no-sandbox", "--window-size=1300,900", f"--user-data-dir={tmp_path / 'profile'}"]
    dom = subprocess.run(
        ["chromium", *options, *offline, "--dump-dom", clicked.as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert f"fitness {policies[index].fitness:.4g}" in seen["facts"]
    assert shlex.split(seen["command"])[:5] == ["lit-qd", "export", str(folder), "--member", str(index)]
    assert seen["points"] == policies.paths.shape[1]
    assert seen["title"] == folder.name and MARKUP in seen["text"] and all(seen["pictures"])
