"""report.html in Chromium, worked with a real mouse and keyboard."""

import re
import shlex
import shutil

import pytest
import torch
import yaml
from playwright.sync_api import expect, sync_playwright

import lit_qd
from lit_qd.qd.cells import Grid, Voronoi
from lit_qd.reports import report
from lit_qd.reports.tables import number
from tests.reports.support import cli
from tests.reports.synthetic import put_archive, scattered

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")

MARKUP = "</script><img src=x onerror=document.title='hit'> $\\oops$ {{ 7 }}"
BOUNDS = ((-2.0, 6.0), (1000.0, 1001.0), (0.0, 1e-5), (0.0, 1.0))
NAMES = ("reach", "height", "wobble", "left foot")


@pytest.fixture(scope="module")
def tab():
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline).new_page()
        tab.problems = []
        tab.on("pageerror", lambda error: tab.problems.append(error.stack))
        tab.on("console", lambda message: tab.problems.append(message.text))
        yield tab


@pytest.fixture
def visit(tab, monkeypatch):
    """Opens a run's page. Its pictures are tested elsewhere, and take most of a report's time."""
    monkeypatch.setattr(report, "plots_for", lambda *_: {})

    def visit(folder, width=1280, write=True):
        assert not write or cli("report", folder) == 0
        tab.set_viewport_size({"width": width, "height": 1000})
        tab.goto((folder / "report.html").as_uri())
        return tab

    tab.problems.clear()
    yield visit
    assert tab.problems == []


def command(tab, name="export"):
    return shlex.split(tab.text_content(f"#{name}"))


def chosen(tab):
    return int(command(tab)[4])


def pixel(tab, plot, across, up=None):
    """Where the ticks, read as a person would, put a point."""
    ticks = tab.eval_on_selector_all(
        f"{plot} svg text",
        """texts => texts.map(text => {
            const box = text.getBoundingClientRect();
            return [text.getAttribute("class"), text.textContent, box.x + box.width / 2, box.y + box.height / 2];
        })""",
    )

    def along(name, value, place):
        own = [(float(tick[1].replace(",", "")), tick[place]) for tick in ticks if tick[0] == name]
        (first, start), (last, end) = own[0], own[-2]  # the last label may be nudged inward
        return start + (float(value) - first) / (last - first) * (end - start)

    return along("across", across, 2), ticks[0][3] - 40 if up is None else along("up", up, 3)


def middle(tab, selector):
    box = tab.locator(selector).bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def centres(cells):
    if isinstance(cells, Grid):
        unit = torch.cartesian_prod(*[(torch.arange(side) + 0.5) / side for side in cells.shape]).view(cells.count, -1)
    else:
        unit = cells.centroids
    return (cells.low + unit * (cells.high - cells.low)).float()


@pytest.mark.parametrize(
    "cells", [Grid(BOUNDS[:1], (9,)), Grid(BOUNDS[:2], (5, 7)), Voronoi(BOUNDS[:1], 9), Voronoi(BOUNDS[:2], 30)]
)
def test_pointing_by_the_ticks_finds_the_elite_that_behaves_that_way(run, visit, cells):
    folder, descriptor, fitness = run("maze"), centres(cells), torch.randn(cells.count)
    put_archive(folder, cells, descriptor, fitness, descriptor_names=NAMES[: len(cells.bounds)])
    tab = visit(folder)
    assert chosen(tab) == fitness.argmax() and "reach" in tab.inner_text("#map")
    star = middle(tab, "#map .best")
    for index in (0, 7):
        tab.mouse.click(*pixel(tab, "#map", *descriptor[index]))
        assert tab.inner_text("#tip").startswith(f"Elite {index}\nfitness: {number(float(fitness[index]))}\nreach: ")
        assert chosen(tab) == index
    tab.mouse.click(*star)
    assert chosen(tab) == fitness.argmax()


@pytest.mark.parametrize(("cells", "count"), [(Grid(BOUNDS, (12, 13, 14, 15)), 25_000), (Voronoi(BOUNDS, 100), 300)])
def test_any_two_axes_are_shown_and_the_others_filter(run, visit, cells, count):
    folder, descriptor, fitness = run("maze"), scattered(cells, count), torch.randn(count)
    paths = torch.randn(count, 51, 2).cumsum(1)
    put_archive(folder, cells, descriptor, fitness, paths, descriptor_names=NAMES)
    tab = visit(folder)
    assert (folder / "report.html").stat().st_size < 4.5e6
    tab.select_option("#across", label="left foot")
    tab.select_option("#up", label="wobble")
    tab.get_by_label("reach, at least").fill("5")
    tab.get_by_label("height, at most").fill("1000.25")
    inside = (descriptor[:, 0] >= 5) & (descriptor[:, 1] <= 1000.25)
    best, second = fitness.where(inside, -torch.inf).topk(2).indices.tolist()
    assert chosen(tab) == best != fitness.argmax()
    assert tab.inner_text("#region").startswith(f"{inside.sum():,} of {count:,} elites")
    assert middle(tab, "#map .region-best") == pytest.approx(pixel(tab, "#map", *descriptor[best, [3, 2]]), abs=35)
    tab.mouse.click(*pixel(tab, "#map", *descriptor[second, [3, 2]]))
    assert chosen(tab) == second
    tab.locator("#world .end").wait_for(state="attached")
    assert middle(tab, "#world .end") == pytest.approx(pixel(tab, "#world", *paths[second, -1]), abs=3)

    tab.get_by_label("reach, at most").fill("4")
    assert "No elite is in the region" in tab.inner_text("#facts") and command(tab) == []
    tab.click("#clear")
    assert chosen(tab) == fitness.argmax()


def test_a_dragged_box_finds_its_best_and_a_race_outranks_a_lucky_label(run, visit):
    folder, cells = run("maze"), Grid(((0.0, 1.0),) * 2, (10, 10))
    policies = put_archive(folder, cells, centres(cells), torch.arange(100.0), best=3, basis="fresh")
    policies.fitness_std += 0.25
    policies.episodes[3] = 64
    policies.save(folder / "policies.safetensors")
    tab = visit(folder)
    assert chosen(tab) == 3
    assert policies.label(3).fitness_text in tab.inner_text("#facts") and "of 64 fresh" in tab.inner_text("#facts")
    tab.mouse.move(*pixel(tab, "#map", 0.5, 0.3))
    tab.mouse.down()
    tab.mouse.move(*pixel(tab, "#map", 0.2, 0.7))
    tab.mouse.up()
    assert chosen(tab) == 46 and tab.inner_text("#region").startswith("12 of 100")
    tab.click("#best")
    assert chosen(tab) == 3


def test_the_keyboard_alone_chooses_a_policy_and_copies_its_command(run, visit):
    folder, cells = run("maze"), Grid(((0.0, 1.0),) * 2, (10, 10))
    put_archive(folder, cells, centres(cells), torch.arange(100.0))
    tab = visit(folder)

    def press(*keys):
        for key in keys:
            tab.keyboard.press(key)
        return chosen(tab)

    assert press("Tab", "ArrowLeft", "ArrowDown", "ArrowDown") == 87
    assert "fitness: 87" in tab.inner_text("#tip")
    assert press("Shift+ArrowLeft") == 37 and press("Home", "ArrowUp") == 99
    assert press("Tab", "Tab", "Shift+ArrowDown") == 89
    assert press(*["Tab"] * 5, "Enter") == 88
    press(*["Tab"] * 6, "Enter", *["Tab"] * 6, "ControlOrMeta+A")
    copied = tab.text_content("#export")
    press("ControlOrMeta+V")
    assert tab.input_value("#folder") == copied


def test_a_number_that_no_policy_has_leaves_no_command(run, visit):
    folder = run("maze")
    tab, count = visit(folder), len(lit_qd.load(folder))
    for typed in ("1000", str(count), "-1", "1.5"):
        tab.fill("#index", "")
        tab.locator("#index").press_sequentially(typed)
        assert tab.inner_text("#facts") == f"There is no elite {typed}. The elites are numbered from 0 to {count - 1}."
        assert command(tab) == [] and not tab.is_visible("#world") and not tab.locator("#map .chosen").count()
    tab.fill("#index", str(count - 1))
    assert chosen(tab) == count - 1


def test_commands_follow_a_moved_run_and_users_text_stays_text(run, visit, tmp_path):
    folder, cells = run("maze"), Grid(BOUNDS[:3], (2, 2, 2))
    layout = {"x_label": MARKUP, "y_label": MARKUP}
    policies = put_archive(folder, cells, centres(cells), torch.randn(8), descriptor_names=(MARKUP,) * 3, layout=layout)
    config = yaml.safe_load((folder / "config.yaml").read_text())
    (folder / "config.yaml").write_text(yaml.safe_dump(config | {"task": {"name": "custom", "factory": "mine.Task"}}))
    assert cli("report", folder) == 0
    moved = folder.rename(tmp_path / """it's "<b>" $(mine) #1? 50% é\\""")
    tab = visit(moved, width=420, write=False)
    assert command(tab)[:3] == ["lit-qd", "export", str(moved)] and command(tab, "render")[-1] == "--trust"
    names = {"lit_qd": lit_qd}
    exec(tab.text_content("#python"), names)
    assert names["policy"].fitness == policies.best().fitness
    assert tab.title() == f"gda_qd on mine.Task, seed 0 · {moved.name}" and not tab.locator("img").count()
    assert all(MARKUP in tab.inner_text(part) for part in ("#facts", "#limits", "#list", "#world", "#across"))
    assert tab.evaluate("document.documentElement.scrollWidth") == 420

    copy = shutil.copy(moved / "report.html", tmp_path / "copy.html")
    tab.goto(copy.as_uri())
    assert command(tab)[2] == "." and "cannot tell where its run is" in tab.inner_text("#folder-note")
    tab.fill("#folder", "-my run")
    assert command(tab)[2] == "./-my run"


@pytest.mark.parametrize("name", ["lake", "cheetah"])
def test_a_population_leads_with_its_members_and_fits_a_phone(run, visit, name):
    folder = run(name)
    policies = lit_qd.load(folder)
    policies.fitness = torch.tensor([1.0, 2, 7, torch.nan, 3])
    policies.header.best = None
    policies.header.routes = (MARKUP,) * len(policies.header.routes)
    policies.save(folder / "policies.safetensors")
    tab = visit(folder, width=420)
    assert re.findall(r"Member (\d)", tab.inner_text("#list")) == list("24103") and chosen(tab) == 2
    headline = tab.inner_text(".headline")
    assert headline.startswith("return_best\n7\n") and "max_fitness" not in headline and "distinct_members" in headline
    assert (MARKUP if name == "lake" else "return_backward") in tab.inner_text("#facts")
    tab.get_by_role("button", name="Member 3").press("Enter")
    assert chosen(tab) == 3 and "failed" in tab.inner_text("#facts")
    expect(tab.locator("#world .path").first).to_be_attached()
    assert tab.evaluate("document.documentElement.scrollWidth") == 420
    heights = tab.eval_on_selector_all("figure text", "all => all.map(text => text.getBoundingClientRect().height)")
    assert min(heights) >= 12
    assert all(note.strip() for note in tab.locator(".headline .note, figure .note").all_inner_texts())


def test_a_run_in_which_everything_failed_still_opens(run, visit):
    folder, cells = run("maze"), Grid(BOUNDS[:2], (2, 2))
    put_archive(folder, cells, centres(cells), torch.full((4,), torch.nan), torch.full((4, 51, 2), torch.nan))
    assert "No policy has a finite score" in visit(folder).inner_text("#facts")
