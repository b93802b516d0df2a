import math
from itertools import permutations
from pathlib import Path

import pytest

from lit_qd import InputError, configure
from lit_qd.runs.folder import RunFolder

CLEAN = """\
# A rover, café-sized
defaults:
  - algorithm: pga_me
  - task: gymnasium
task:
  id: MountainCarContinuous-v0
  descriptor:
    observation: [0, 1]
    bounds: [[-1.2, 0.6], [-7e-2, 7e-2]]
budget:
  evaluations: 1000000
"""
QD = """\
defaults: [{algorithm: gda_qd}, {task: point_maze}]
algorithm: {hidden: [7], p_model: 0.5}
budget: {evaluations: 9}
"""
DDM = """\
defaults: [{algorithm: ddm}, {learner: ppo}, {task: point_walls}]
algorithm: {members: 3, beta: 0.7}
learner: {hidden: [64, 64], epochs: 2}
task: {episode_length: 9, offset: 3}
"""


@pytest.fixture(autouse=True)
def _in_a_folder_of_configs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"clean": CLEAN, "qd": QD, "ddm": DDM}.items():
        write(f"{name}.yaml", text)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


@pytest.mark.parametrize(
    "name, text",
    [
        ("a.yaml", CLEAN.replace("\n", "\r\n")),
        ("a.yaml", CLEAN.encode("utf-8-sig")),
        ("a.yaml", CLEAN.encode("utf-16")),
        ("mes expériences/l'été 2, v=3.yml", CLEAN),
        ("a.yaml", CLEAN.replace("1000000", "1e6")),
        ("a.yaml", CLEAN.replace("1000000", "1_000_000")),
        ("a.yaml", f"---\n{CLEAN}trainer:\n  # devices: 2\n"),
        ("a.yaml", CLEAN.replace("budget:\n  evaluations", "budget.evaluations")),
        ("config.yaml", CLEAN),
    ],
)
def test_yaml_as_people_save_it(name, text):
    assert configure(write(name, text)) == configure("clean.yaml")


@pytest.mark.parametrize(
    "text, words",
    [
        (CLEAN.replace("  id:", "\tid:"), "a.yaml, line 6: a tab"),
        (CLEAN + "task: {}", "a.yaml, line 12: duplicate key task"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.replace("id: ", "id:\xa0"), "line 6: a non-breaking space"),
        (f"```yaml\n{CLEAN}```", "line 1: '`' cannot start a value"),
        ("", "should hold keys with values"),
        ("seed: !!python/object/apply:os.getpid []", "line 1"),
        ("defaults: gda_qd", "defaults should be a list"),
        ("defaults: [a]", "builds on itself"),
        ("defaults: [gda_qd_pointmaze]", "Did you mean gda_qd_point_maze?"),
        ("defaults: [{algoritm: ddm}]", "Did you mean algorithm?"),
        ("defaults: [{algorithm: dmm}]", "Did you mean ddm?"),
        (CLEAN + "seed: ${sede}", "seed: Interpolation key 'sede' not found"),
        (CLEAN + "seed: ${", "seed: "),
    ],
)
def test_a_bad_file_gives_the_place_and_the_cause(text, words):
    with pytest.raises(InputError) as error:
        configure(write("a.yaml", text))
    assert words in str(error.value)


@pytest.mark.parametrize("name", ["p3s", "independent"])
@pytest.mark.parametrize("key", ["algorithm", "algorithm.name"])
def test_another_algorithm_keeps_the_keys_that_it_has(key, name):
    config = configure("ddm.yaml", f"{key}={name}")
    assert (config.algorithm.name, config.algorithm.members, config.learner.epochs) == (name, 3, 2)


def test_other_groups_keep_the_keys_that_they_have():
    assert configure("qd.yaml", "algorithm=map_elites").algorithm.hidden == (7,)
    assert configure("ddm.yaml", "learner=td3").learner.hidden == (64, 64)
    assert configure("ddm.yaml", "algorithm=map_elites").learner is None
    task = configure("ddm.yaml", "task=hopper").task
    assert (task.name, task.episode_length, task.offset) == ("hopper", 9, None)


@pytest.mark.parametrize(
    "overrides, words",
    [
        (["algorithm.beta=0.1", "algorithm=p3s"], "Unknown key algorithm.beta"),
        (["algorithm=p3s", "algorithm.beta=0.1"], "Unknown key algorithm.beta"),
        (["learner=td3", "algorithm=map_elites"], "takes no learner"),
    ],
)
def test_a_key_that_was_typed_is_never_dropped(overrides, words):
    with pytest.raises(InputError, match=words):
        configure("ddm.yaml", *overrides)


def test_a_typo_survives_a_change_of_group():
    with pytest.raises(InputError, match=r"Unknown key algorithm\.betta"):
        configure(write("a.yaml", DDM.replace("beta", "betta")), "algorithm=p3s")


def test_a_runs_defaults_do_not_follow_it_to_another_group():
    run = RunFolder.create("run", configure("ddm.yaml", "learner.batch_size=5"))
    learner = configure(run.config_file, "learner=td3").learner
    assert (learner.batch_size, learner.hidden) == (
        5,
        configure(None, "algorithm=ddm", "learner=td3", "task=ant").learner.hidden,
    )


@pytest.mark.parametrize(
    "entry", ["experiment: gda_qd_point_maze", "gda_qd_point_maze", "/experiment/gda_qd_point_maze"]
)
def test_a_file_builds_on_a_preset(entry):
    mine = write("a.yaml", f"defaults:\n  - {entry}\nalgorithm: {{critic: {{steps: 3}}}}\nbudget: {{minutes: 2}}")
    assert configure(mine) == configure("gda_qd_point_maze", "algorithm.critic.steps=3", "budget.minutes=2")


@pytest.mark.parametrize("text", ["  - override algorithm: es", "algorithm: es", "algorithm: {name: es}"])
def test_a_file_builds_on_a_sibling_and_changes_a_group(text):
    write("more/base.yml", "defaults: [../qd]\nbudget: {iterations: 4}".encode("utf-8-sig"))
    config = configure(write("more/a.yaml", f"defaults:\n  - base\n{text}"))
    assert config == configure("qd.yaml", "algorithm=es", "budget.iterations=4")
    assert (config.algorithm.hidden, config.budget.evaluations) == ((7,), None)


def test_a_group_file_of_ones_own():
    write("my, 2/task/short.yaml", "defaults: [point_maze, _self_]\nepisode_length: 5")
    by_file = configure(write("my, 2/a.yaml", "defaults: [{algorithm: es}, {task: short}]"))
    assert (by_file.task.name, by_file.task.episode_length) == ("point_maze", 5)
    assert configure(write("my, 2/b.yaml", "algorithm: es"), "task=short") == by_file


def test_interpolations_see_overrides():
    assert configure(write("a.yaml", CLEAN + "logger: {name: wandb, group: 's${seed}'}"), "seed=4").logger.group == "s4"


def test_override_values():
    config = configure(
        "qd.yaml", "+seed=0", "budget.env_steps=1e6", "archive.shape=None", "logger.project=p", "trainer=cpu"
    )
    assert config.budget.model_dump(exclude_none=True) == {"env_steps": 10**6}
    assert (config.archive.shape, config.logger.project, config.trainer.accelerator) == (None, "p", "cpu")
    assert {configure("qd.yaml", f"logger={text}").logger.name for text in ("none", "None", "false")} == {"none"}


@pytest.mark.parametrize(
    "lines",
    [
        ["algorithm.batch_size: 8", "algorithm: {critic: {steps: 3}}", "algorithm.critic.tau: 0.5"],
        ["algorithm: {critic.steps: 3, critic: {tau: 0.5}}", "algorithm.batch_size: 8"],
        ["algorithm: gda_qd", "algorithm.critic: {steps: 3, tau: 0.5}", "algorithm.batch_size: 8"],
    ],
)
def test_dotted_keys_in_any_order_and_at_any_depth(lines):
    wanted = configure("qd.yaml", "algorithm.batch_size=8", "algorithm.critic={steps: 3, tau: 0.5}")
    for order in permutations(lines):
        assert configure(write("a.yaml", "\n".join(["defaults: [qd]", *order]))) == wanted


def test_overrides_of_a_mapping_and_of_its_keys():
    for order in permutations(["algorithm.critic.steps=3", "algorithm.critic={tau: 0.5}"]):
        critic = configure("qd.yaml", *order).algorithm.critic
        assert (critic.steps, critic.tau) == (3, 0.5)
    file = write("a.yaml", CLEAN + "task.kwargs: {a.b: 1, bonus: {3: 1}, sizes: [1, 2]}")
    kwargs = configure(file, "task.kwargs.bonus.3=2", "task.kwargs.sizes.1=5", "task.kwargs.colour=#f00").task.kwargs
    assert kwargs == {"a.b": 1, "bonus": {3: 2}, "sizes": [1, 5], "colour": "#f00"}


def test_a_key_given_twice_is_refused():
    with pytest.raises(InputError, match=r"budget\.evaluations is given twice"):
        configure(write("a.yaml", CLEAN + "budget.evaluations: 5"))


@pytest.mark.parametrize("text", ["1.10", "010", "no", "12:30", "1e3", "2024-01-31", "1_0"])
def test_a_name_stays_as_it_was_written(text):
    by_file = configure(write("a.yaml", f"{CLEAN}logger: {{group: {text}, tags: [{text}]}}"))
    assert by_file == configure("clean.yaml", f"logger.group={text}", f"logger.tags=[{text}]")
    assert (by_file.logger.group, by_file.logger.tags) == (text, (text,))


def test_a_group_file_is_read_as_any_other():
    write("task/base.yaml", "defaults: [gymnasium, _self_]\nid: A-v0\nkwargs: {n: 010, at: 12:30, by: {1: .inf, ~: 2}}")
    write("task/mine.yaml", "# @package _global_\ndefaults: [base@task, _self_]\ntask.kwargs.on_ice: true\nseed: 08")
    config = configure(write("a.yaml", "algorithm: es\ntask: mine"))
    assert config.task.kwargs == {"n": 10, "at": "12:30", "by": {1: math.inf, None: 2}, "on_ice": True}
    assert config.seed == 8


@pytest.mark.parametrize("key", ["experiment", "+experiment"])
def test_a_preset_as_an_override(key):
    assert configure(None, "seed=3", f"{key}=paper/gda_qd_ant_trap") == configure("paper/gda_qd_ant_trap", "seed=3")
    with pytest.raises(InputError, match="Did you mean gda_qd_point_maze"):
        configure(None, f"{key}=gda_qd_pointmaze")


def test_a_file_does_not_pass_for_a_preset():
    write("es_ant_trap.yaml", "defaults: [{experiment: es_ant_trap}]\nseed: 4")
    assert (configure("es_ant_trap.yaml").seed, configure("experiment/es_ant_trap").seed) == (4, 0)
    with pytest.raises(InputError, match="both a preset and a file"):
        configure("es_ant_trap")


@pytest.mark.parametrize("neighbour", ["metrics.csv", "summary.json", "checkpoints/last.ckpt"])
def test_ones_own_config_beside_other_tools_files_is_no_run(neighbour):
    write(neighbour, "iteration,loss\n")
    assert configure(write("config.yaml", CLEAN + "seed: ${task.descriptor.observation.1}")).seed == 1


def chain(link, length=12):
    lines = [
        f"  a{level}: {link.replace('THIS', f'a{level}').replace('LAST', f'a{level - 1}')}"
        for level in range(1, length)
    ]
    return "\n".join([f"{CLEAN}task.kwargs:", "  a0: &a0 {x: y}", *lines])


@pytest.mark.parametrize(
    "text, words",
    [
        (chain(f"&THIS [{'*LAST, ' * 10}]"), "limit of 100,000 values"),
        (chain("&THIS {<<: [*LAST, *LAST]}", 40), "limit of 100,000 values"),
        (chain(f"'{'${.LAST}' * 10}'"), "limit of 100,000 values"),
        (chain(str(["${..LAST}"] * 10)), "limit of 100,000 values"),
        (chain("&THIS [*LAST]", 40), "limit of 32 levels"),
        (chain("['${..LAST}']", 40), "limit of 32 levels"),
        (CLEAN + "task.kwargs: &a {x: *a}", "inside itself"),
        (CLEAN + "task.kwargs.x: ${task}", "refers to itself"),
        (CLEAN + f"task.kwargs.x: {'[' * 300}{']' * 300}", "limit of 32 levels"),
        (CLEAN + f"task.kwargs.x: {'${' * 300}x{'}' * 300}", "limit of 32 levels"),
        (CLEAN + f"task.kwargs{'.x' * 300}: 1", "limit of 32 levels"),
        (CLEAN + f"task.kwargs.x: {'${seed}' * 3000}", "limit of 20,000 characters"),
        (CLEAN + "#" * 10**6, "limit of 1,000,000 bytes"),
    ],
    ids=range(13),
)
def test_a_file_that_would_fill_the_memory_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        configure(write("a.yaml", text))


@pytest.mark.parametrize("folder, start", [(".", "defaults: [a0]"), ("task", "algorithm: es\ntask: a0")])
@pytest.mark.parametrize("step, words", [(1, "limit of 64 files"), (0, "builds on itself")])
def test_files_that_name_each_other_without_end_are_refused(folder, start, step, words):
    for level in range(41):
        write(f"{folder}/a{level}.yaml", f"defaults: {[f'a{level + step}'] * 2 * (level < 40)}")
    with pytest.raises(InputError, match=words):
        configure(write("a.yaml", start))
