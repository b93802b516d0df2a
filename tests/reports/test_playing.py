"""`evaluate` and `render`."""

import csv
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import imageio.v3 as imageio
import mujoco
import pytest
import yaml

import lit_qd
from tests.helpers import fit
from tests.reports.support import CART, CART_BOUNDS, SMALL_ELITES, Cart, cli


@pytest.fixture(scope="module")
def cart(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cart") / "run"
    fit(*SMALL_ELITES, *CART, CART_BOUNDS, "budget.iterations=1", out=folder)
    return folder


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", {name: value for name, value in os.environ.items() if name != "MUJOCO_GL"})


def scores(capsys, *words):
    capsys.readouterr()
    assert cli("evaluate", *words, "--json") == 0
    return json.loads(capsys.readouterr().out)


def test_corrected_scores_equal_the_stored_ones_on_a_task_without_noise(run, capsys):
    folder = run("maze")
    found, summary = scores(capsys, folder), json.loads((folder / "summary.json").read_text())
    for name in ("qd_score", "coverage", "max_fitness"):
        assert found[name] == pytest.approx(summary[name]) == pytest.approx(found[f"corrected_{name}"], rel=1e-5)


def test_corrected_scores_remove_luck_and_follow_the_seed(run, capsys):
    folder = run("noisy")
    first = scores(capsys, folder, "--episodes", 8)
    lucky = json.loads((folder / "summary.json").read_text())["qd_score"]
    assert first["episodes"] == 8 and first["corrected_qd_score"] < 0.95 * lucky
    assert first == scores(capsys, folder, "--episodes", 8) != scores(capsys, folder, "--episodes", 8, "--seed", 1)


def test_stored_scores_keep_the_length_that_the_environment_gave(tmp_path, capsys):
    pendulum = ("task=gymnasium", "task.id=Pendulum-v1", "task.descriptor={observation: [2], bounds: [[-8, 8]]}")
    fit(*SMALL_ELITES, *pendulum, "task.offset=17", "budget.iterations=1", out=tmp_path)
    same, shorter = (scores(capsys, tmp_path, *more, "--episodes", 1) for more in ([], ["task.episode_length=5"]))
    assert shorter["qd_score"] == same["qd_score"] > 0


def test_members_are_scored_one_by_one(run, capsys):
    folder = run("lake")
    found = scores(capsys, folder)["members"]
    assert [each["return"] for each in found] == [each["share_at_goal"] for each in found]
    assert [each["return"] for each in found] == lit_qd.load(folder).fitness.tolist()
    summary, again = json.loads((folder / "summary.json").read_text()), scores(capsys, folder)
    assert all(again[name] == summary[name] for name in ("ways", "good_members", "distinct_members"))
    assert cli("evaluate", run("cheetah"), "--episodes", 2) == 0
    assert "return_backward" in capsys.readouterr().out


@pytest.mark.parametrize(("episodes", "cause"), [(0, "whole number"), (4_000_000_000, "Lower --episodes")])
def test_bad_episode_counts(trained, capsys, episodes, cause):
    assert cli("evaluate", trained("maze"), "--episodes", episodes) == 2
    assert cause in capsys.readouterr().err


def test_a_task_that_has_changed_is_refused(run, capsys):
    folder = run("lake")
    config = yaml.safe_load((folder / "config.yaml").read_text())
    config["task"]["map"] = ["SF", "FG"]
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    assert cli("evaluate", folder) == 2
    assert "have changed" in capsys.readouterr().err


def rows_of(file):
    with file.open(newline="", encoding="utf-8") as text:
        return list(csv.DictReader(text))


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_table_has_each_policys_scores_in_the_changed_task(trained, tmp_path, capsys):
    folder, table = trained("maze"), tmp_path / "new" / "table.csv"
    policies, before = lit_qd.load(folder), files_of(folder)
    # Episodes of one step, split by the shell at its space: the reward is minus the distance to the goal.
    found = scores(capsys, folder, "task.goal=[0.5,", "0.25]", "--table", table, "task.episode_length=1")
    rows = [[float(cell) for cell in row.values()] for row in rows_of(table)]
    assert list(rows_of(table)[0])[:4] == ["member", "fitness", *policies.descriptor_names]
    assert [row[0] for row in rows] == list(range(len(policies)))
    assert [row[1] for row in rows] == pytest.approx([-math.dist(row[2:4], (0.5, 0.25)) for row in rows], abs=1e-5)
    assert [row[-1] for row in rows] == policies.fitness.tolist()
    assert found["corrected_max_fitness"] == rows[found["best_member"]][1] == max(row[1] for row in rows)
    assert found["qd_score"] == scores(capsys, folder)["qd_score"] and files_of(folder) == before


def test_a_populations_table_matches_its_printed_scores(trained, tmp_path, capsys):
    words = (trained("cheetah"), "--episodes", 2, "--table", tmp_path / "table.csv")
    whole, weak = scores(capsys, *words), scores(capsys, *words, "task.actuator_scale={'*':", "0}")
    assert [float(row["fitness"]) for row in rows_of(tmp_path / "table.csv")] == pytest.approx(
        [member["return"] for member in weak["members"]]
    )
    assert weak["return_mean"] != whole["return_mean"]


def test_names_in_a_table_stay_text_and_the_descriptor_may_change(cart, tmp_path, capsys):
    descriptor = "task.descriptor={info: [x], bounds: [[0, 50]], names: ['=1+1, ü']}"
    assert scores(capsys, cart, "--trust", descriptor, "--table", tmp_path / "table.csv")["corrected_coverage"] > 0
    assert list(rows_of(tmp_path / "table.csv")[0])[2:4] == ["'=1+1, ü", "fitness_std"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--table", "metrics.csv"], "part of the run"),
        (["--table", "checkpoints/../metrics.csv"], "part of the run"),
        (["--table", "table.xlsx"], "--table should name a .csv"),
        (["seed=1"], "Only task.KEY=VALUE"),
        (["goal=[0, 0]"], "Did you mean task.goal?"),
        (["task.gaol=[0, 0]"], "Did you mean task.goal?"),
        (["task=half_cheetah"], "2 observations and 2 actions"),
    ],
)
def test_bad_changes_and_tables(run, monkeypatch, capsys, words, cause):
    monkeypatch.chdir(run("maze"))
    before = files_of(Path())
    assert cli("evaluate", ".", *words) == 2
    assert cause in capsys.readouterr().err and files_of(Path()) == before


def test_a_video_shows_the_changed_task(trained, tmp_path, capsys):
    out = tmp_path / "short.gif"
    assert cli("render", trained("maze"), "--out", out, "--descriptor", 0, -0.5, "task.episode_length=3") == 0
    assert " 3 steps" in capsys.readouterr().out


def test_a_users_code_runs_only_with_trust(cart, tmp_path, capsys):
    for words in (["evaluate", cart], ["render", cart, "--best", "--out", tmp_path / "cart.gif"]):
        assert cli(*words) == 2
        assert "--trust" in capsys.readouterr().err
        assert cli(*words, "--trust") == 0


@pytest.mark.parametrize("suffix", [".gif", ".mp4"])
def test_a_path_is_drawn_step_by_step(trained, tmp_path, capsys, suffix):
    out = tmp_path / f"a film{suffix}"
    assert cli("render", trained("maze"), "--best", "--out", out) == 0
    assert f"return {lit_qd.load(trained('maze')).best().fitness:.4g}" in capsys.readouterr().out
    frames = imageio.imread(out)
    assert len(frames) > 5 and (frames[0] != frames[-1]).any()


def test_an_environment_draws_itself_if_it_can(cart, tmp_path, monkeypatch):
    words = ["render", cart, "--best", "--trust", "--out", tmp_path / "cart.gif"]

    def frames(*more):
        assert cli(*words, *more) == 0
        return imageio.imread(tmp_path / "cart.gif")

    own = frames()
    assert own.shape[1:3] == (21, 33) and own[:, 0, 0, 0].tolist() == list(range(0, 30 * len(own), 30))
    path = frames("--path")
    monkeypatch.setattr(Cart, "metadata", {"render_modes": []})
    assert path.shape[1] > 21 and (frames() == path).all()


@pytest.mark.skipif(sys.platform != "linux", reason="EGL")
def test_mujoco_draws_without_a_display(trained, tmp_path):
    # A new process, because this one has imported MuJoCo already.
    command = [sys.executable, "-m", "lit_qd", "render", trained("cheetah"), "--best", "--out", tmp_path / "run.gif"]
    result = subprocess.run(command, env=os.environ | {"DISPLAY": ""}, capture_output=True, text=True)
    if "no EGL library" in result.stderr:
        pytest.skip("needs libegl1")
    assert result.returncode == 0, result.stderr
    frames = imageio.imread(tmp_path / "run.gif")
    assert len(frames) == 5 and frames[0].std() > 10 and (frames[0] != frames[-1]).any()


def test_a_missing_gl_library_gives_the_install_hint(trained, tmp_path, monkeypatch, capsys):
    def renderer(*_):
        raise ImportError("Cannot initialize a EGL device display")

    monkeypatch.setattr(mujoco, "Renderer", renderer)
    assert cli("render", trained("cheetah"), "--best", "--out", tmp_path / "run.mp4") == 1
    assert "apt-get install libegl1" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_only_a_video_is_written(trained, capsys):
    assert cli("render", trained("maze"), "--best", "--out", trained("maze") / "report.html") == 2
    assert ".gif or .mp4" in capsys.readouterr().err
