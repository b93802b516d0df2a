"""The `adapt` command."""

import csv
import json
import shlex
from pathlib import Path

import imageio.v3 as imageio
import pytest

import lit_qd
from tests.reports.support import cli

MOVED = "task.goal=[0.9, -0.9]"


def adapted(capsys, *words):
    capsys.readouterr()
    assert cli("adapt", *words, "--json") == 0
    return json.loads(capsys.readouterr().out)


def test_trials_are_the_changed_tasks_returns_and_the_run_stays_as_it_was(run, tmp_path, capsys):
    folder = run("maze")
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert cli("evaluate", folder, MOVED, "--table", tmp_path / "all.csv") == 0
    returns = [float(row["fitness"]) for row in csv.DictReader((tmp_path / "all.csv").read_text().splitlines())]
    found = adapted(capsys, folder, MOVED, "--trials", 8)
    members, fitness = zip(*(trial.values() for trial in found["history"]), strict=True)
    assert fitness == pytest.approx([returns[member] for member in members], rel=1e-5)
    assert (found["trials"], found["fitness"], found["basis"]) == (8, max(fitness), "exact")
    assert returns[found["member"]] >= sorted(returns)[-3] > returns[lit_qd.load(folder).best_index()]
    assert imageio.imread(found["picture"]).std() > 10
    assert all(path.read_bytes() == content for path, content in before.items())


def test_an_elite_played_alone_earns_its_label_to_the_last_bit(run, capsys):
    """A gait would magnify any difference in rounding."""
    policies = lit_qd.load(folder := run("maze"))
    history = adapted(capsys, folder)["history"]
    assert [trial["fitness"] for trial in history] == [policies[trial["member"]].fitness for trial in history]


def test_the_printed_commands_run_as_they_are(run, tmp_path, monkeypatch, capsys):
    run("lake", name := "-it's a $run; 1")
    monkeypatch.chdir(tmp_path)
    assert cli("adapt", f"./{name}", "task.map=[SFFF,", "FFFF, FFFF, GFFF]", "--out", "search.png") == 0
    lines = capsys.readouterr().out.splitlines()
    assert sorted(int(line.split()[1]) for line in lines[1 : lines.index("")]) == list(range(len(lit_qd.load(name))))
    watch, export = (shlex.split(line)[2:] for line in lines[-2:])
    assert cli(*watch) == cli(*export[:-1], "adapted.pt2") == 0
    assert {"search.png", "adapted.gif", "adapted.pt2"} <= {path.name for path in Path().iterdir()}


def test_on_a_noisy_task_fresh_episodes_score_the_choice(run, capsys):
    words = (run("noisy"), MOVED, "--trials", 4)
    fresh, unscored = adapted(capsys, *words), adapted(capsys, *words, "--episodes", 0)
    assert (fresh["basis"], fresh["episodes"], fresh["trials"]) == ("fresh", 10, 4) and fresh["fitness_std"] > 0
    own = [trial["fitness"] for trial in unscored["history"] if trial["member"] == unscored["member"]]
    assert fresh["history"] == unscored["history"] and unscored["basis"] == "provisional"
    assert fresh["fitness"] != unscored["fitness"] == pytest.approx(sum(own) / len(own))


def test_a_picture_that_cannot_be_written_costs_no_result(run, tmp_path, capsys):
    folder = run("lake")
    (tmp_path / "elsewhere").mkdir()
    (folder / "adaptations").symlink_to(tmp_path / "elsewhere")
    with pytest.warns(UserWarning, match="--out"):
        assert adapted(capsys, folder)["picture"] is None
    assert not any((tmp_path / "elsewhere").iterdir())
