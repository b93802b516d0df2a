import csv
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

import lit_qd
from lit_qd.reports.comparison import draw_curves, estimate, quartile_curves
from lit_qd.reports.groups import group_runs, labels
from lit_qd.reports.tables import as_csv, as_markdown
from lit_qd.runs.folder import RunFolder
from tests.reports.support import cli


@pytest.fixture
def made(tmp_path, monkeypatch):
    """Writes the files that `compare` reads, for a run that rose steadily to `score`."""
    monkeypatch.chdir(tmp_path)

    def make(name, score, *overrides, finished=True):
        config = lit_qd.configure(None, "algorithm=map_elites", "task=point_maze", *overrides)
        folder = RunFolder.create(tmp_path / "runs" / name, config)
        rows = "".join(f"{step},{step},{10 * step},{step},{score * step / 4}\n" for step in range(1, 5))
        folder.metrics_file.write_text(f"iteration,evaluations,env_steps,seconds,qd_score\n{rows}")
        if finished:
            folder.write_summary({"qd_score": score, "device": "cpu"})
        return folder

    return make


def table(path="out/table.csv"):
    with open(path) as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def test_runs_are_grouped_by_what_differs_and_counted_once(made, tmp_path):
    for seed, score in enumerate([1, 2, 9]):
        made(f"deep/plain{seed}", score, f"seed={seed}", f"logger={'none' if seed else 'wandb'}")
        made(f"critic{seed}", 10 * score, f"seed={seed}", "algorithm=pga_me")
    made("broken", 1000, finished=False)
    with pytest.warns(UserWarning, match="not finished.*broken"):
        assert cli("compare", "runs", tmp_path / "runs/critic0", "--out", "out", "--against", "seconds") == 0
    assert [list(row.values()) for row in table()] == [
        ["map_elites", "3", "2.0", "1.0", "9.0"],
        ["pga_me", "3", "20.0", "10.0", "90.0"],
    ]
    assert "| pga_me | 3 | 20 [10, 90] |" in (tmp_path / "out/table.md").read_text()
    assert (tmp_path / "out/curves.png").read_bytes().startswith(b"\x89PNG")


def test_a_legend_names_only_the_keys_that_it_needs(made):
    runs = [
        made("a", 1, "algorithm.hidden=[8]"),
        made("b", 1, "algorithm=gda_qd", "algorithm.p_model=0.5"),
        made("c", 1, "algorithm=gda_qd", "algorithm.p_model=1"),
    ]
    assert labels(group_runs(runs)) == ["gda_qd p_model=0.5", "gda_qd p_model=1.0", "map_elites"]


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("task=ant_trap", "different tasks cannot be compared: task.name"),
        ("task.episode_length=7", "different tasks"),
        ("archive.shape=[5,5]", "different grids"),
        ("task.offset=9", "offsets"),
    ],
)
def test_unlike_scores_are_not_mixed(made, tmp_path, capsys, override, cause):
    made("a", 1)
    made("b", 1, override)
    assert cli("compare", "runs", "--out", "out") == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_default_grid_is_the_same_when_spelled_out(made):
    made("a", 1)
    made("b", 1, "archive.shape=[50,50]")
    assert cli("compare", "runs", "--out", "out") == 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["nowhere"], "no run in nowhere"),
        (["runs/broken"], "has finished"),
        (["runs/a", "--metrics", "qd_scor"], "Did you mean qd_score?"),
        (["runs/a", "--out", "runs/a/plots"], "is a run folder"),
        (["runs/a", "--out", "runs/a/config.yaml"], "is a file"),
    ],
)
def test_bad_input(made, capsys, words, cause):
    made("a", 1)
    made("broken", 1, finished=False)
    assert cli("compare", "--out", "out", *words) == 2
    assert cause in capsys.readouterr().err


def test_curves_are_quartiles_over_the_stretch_that_all_runs_cover():
    runs = [[{"x": x, "y": slope * x} for x in xs] for slope, xs in ((1, [0, 10]), (2, [2, 5, 20]), (6, [1, 12]))]
    x, quartiles = quartile_curves(runs, "y", "x")
    assert (x[0], x[-1]) == (2, 10)
    np.testing.assert_allclose(quartiles, np.outer([1.5, 2, 4], x))


@pytest.mark.parametrize(("stretch", "scale"), [(2, "linear"), (10, "log")])
def test_a_much_longer_run_makes_the_axis_logarithmic(made, stretch, scale):
    short, long = made("a", 1), made("b", 2, "algorithm=es")
    long.metrics_file.write_text(f"iteration,env_steps,qd_score\n1,10,1\n2,{40 * stretch},2\n")
    figure = Figure(layout="compressed")
    draw_curves(figure, group_runs([short, long]), ["qd_score"], "env_steps")
    assert figure.axes[0].get_xscale() == scale
    assert figure.axes[0].xaxis.get_major_formatter()(1000) == "1k"


def test_intervals_are_of_the_median():
    values = np.random.default_rng(0).normal(size=400).tolist()
    median, low, high = estimate([*values, None, float("nan")])
    assert median == np.median(values)
    assert high - low == pytest.approx(2 * 1.96 * 1.2533 / 400**0.5, rel=0.3)
    assert (str(estimate([3])), str(estimate([None]))) == ("3", "")


def test_a_users_text_is_no_formula_or_markup():
    rows = [["=name", "score"], ["@a|<b>[c](d)\n$e$", -1.5]]
    assert list(csv.reader(as_csv(rows).splitlines(True))) == [["'=name", "score"], [f"'{rows[1][0]}", "-1.5"]]
    assert as_markdown(rows).splitlines()[2] == r"| @a\|\<b\>[c]\(d) \$e\$ | -1.5 |"


def test_help_needs_no_heavy_import_and_compare_no_torch(made):
    made("a", 1)
    script = """
import sys
from lit_qd.cli.main import main
main(["list"])
assert not {"torch", "numpy", "matplotlib", "scipy"} & set(sys.modules)
assert main(["compare", "runs", "--out", "out"]) == 0
assert "torch" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


USERS = ("task=gymnasium", "task.id=Mine-v0")


def test_seeds_of_one_config_are_one_group(made):
    kwargs = "task.kwargs={limit: .nan, table: {1: a, null: b}, layout: '${seed}'}"
    runs = [made("a", 1, *USERS, kwargs), made("b", 1, *USERS, kwargs, "seed=1", "replay.storage=disk")]
    assert [len(group.runs) for group in group_runs(runs)] == [2]


@pytest.mark.parametrize("pair", [("{x: .inf}", "{x: null}"), ("{x: null}", "{}"), ("{x: {1: a}}", "{x: {'1': a}}")])
def test_any_other_argument_makes_another_task(made, pair):
    runs = [made(name, 1, *USERS, f"task.kwargs={kwargs}") for name, kwargs in zip("ab", pair, strict=True)]
    with pytest.raises(lit_qd.InputError, match="different tasks"):
        group_runs(runs)


def test_another_horizon_makes_another_group(made):
    runs = [made("a", 1), made("b", 1, "horizon.iterations=200"), made("c", 1, "horizon.iterations=50")]
    assert sorted(len(group.runs) for group in group_runs(runs)) == [1, 2]


def test_a_run_that_was_ended_early_is_left_out(made):
    made("a", 1)
    made("b", 9, "seed=1").write_summary({"qd_score": 9, "budget_used": 0.5})
    with pytest.warns(UserWarning, match="not finished.*b"):
        assert cli("compare", "runs", "--out", "out") == 0
    assert [row["runs"] for row in table()] == ["1"]


def test_seeds_that_measured_other_offsets_are_compared_on_the_other_scores(made):
    for seed in (0, 1):
        run = made(str(seed), 1, *USERS, f"seed={seed}", f"task.offset={seed + 2}")
        run.write_summary({"qd_score": 1, "coverage": seed})
    with pytest.warns(UserWarning, match="qd_score cannot be compared"):
        assert cli("compare", "runs", "--out", "out") == 0
    assert [list(row.values()) for row in table()] == [["map_elites", "2", "0.5", "0.0", "1.0"]]
    assert cli("compare", "runs", "--out", "out", "--metrics", "qd_score") == 2
