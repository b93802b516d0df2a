"""A run keeps its robot, whatever becomes of the user's files."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import imageio.v3 as imageio
import pytest
import torch

import lit_qd
from lit_qd.cli.main import main
from lit_qd.runs.folder import RunFolder
from lit_qd.runs.model_file import packed_model
from tests.helpers import TINY, fit, train
from tests.tasks.robots import ARM, EXAMPLES, QUADRUPED
from tests.tasks.support import random_actions, states_of, task_of

SMALL = (*(word for word in TINY["gda_qd"] if not word.startswith("task")), "task=mujoco", "task.episode_length=6")


def test_a_moved_run_evaluates_and_resumes_after_its_files_are_deleted(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(EXAMPLES / "hexapod", "my röbot")
    words = (*SMALL, "task.xml=my röbot/scene.xml", "archive.cells=20", "horizon.iterations=3")
    whole = fit(*words, "budget.iterations=3", out="whole")
    fit(*words, "budget.iterations=2", out="run")
    Path("my röbot").rename("gone")
    shutil.rmtree("gone")
    Path("run").rename("moved")

    assert main(["evaluate", "moved", "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["corrected_max_fitness"] == pytest.approx(scores["max_fitness"], abs=1e-4)
    resumed = train(lit_qd.resume("moved", "budget.iterations=3"))
    assert torch.equal(resumed.policies().weights, whole.policies().weights)
    assert resumed.policies().descriptor_names[0] == "left_front on the ground"
    assert RunFolder("moved").config().task.xml == "my röbot/scene.xml"

    fit("seed=1", "budget.iterations=1", preset="moved", out="again")
    fit(*SMALL, f"task.xml={QUADRUPED}", "archive.cells=20", "budget.iterations=1", out="other")
    first, again, other = (RunFolder(name).model_identity() for name in ("whole", "again", "other"))
    assert first == again != other


@pytest.mark.skipif(sys.platform != "linux", reason="EGL")
def test_a_robot_whose_file_is_gone_is_filmed_though_its_shapes_are_hidden(tmp_path):
    hidden = Path(QUADRUPED).read_text().replace('conaffinity="0"', 'conaffinity="0" group="3"')
    (xml := tmp_path / "robot.xml").write_text(hidden)
    task = ("task=mujoco", f"task.xml={xml}", "task.episode_length=3", "archive.cells=20")
    fit("algorithm=map_elites", "algorithm.batch_size=4", *task, "budget.iterations=1", out=tmp_path / "run")
    xml.unlink()
    # A new process, because this one has imported MuJoCo already.
    command = [sys.executable, "-m", "lit_qd", "render", tmp_path / "run", "--best", "--out", tmp_path / "gait.gif"]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"MUJOCO_GL": "egl"})
    if "cannot start OpenGL" in result.stderr:
        pytest.skip("needs libegl1")
    assert result.returncode == 0, result.stderr
    frames = imageio.imread(tmp_path / "gait.gif").astype(int)
    orange = frames[..., 0] > frames[..., 2] + 60
    assert len(frames) == 4 and (orange.mean((1, 2)) > 0.005).all()


def test_imagination_calls_the_users_reward(monkeypatch):
    from tests.tasks import robots

    with_gradients = []

    def reward(state, action, next_state):
        with_gradients.append(next_state.x.requires_grad)
        return next_state.x

    monkeypatch.setattr(robots, "backwards", reward)
    fit(
        *SMALL,
        f"task.xml={QUADRUPED}",
        "task.reward=tests.tasks.robots.backwards",
        "archive.cells=20",
        "budget.iterations=2",
    )
    assert sum(with_gradients[1:]) == 2  # the actors' two steps through the surrogate


TETRAHEDRON = "v 0 0 0\nv {0} 0 0\nv 0 0.1 0\nv 0 0 0.1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
MESHED = ARM.replace(
    '<joint name="elbow"/>', '<joint name="elbow"/><geom type="mesh" mesh="a"/><geom type="mesh" mesh="b"/>'
)
MESHES = '<asset><mesh name="a" file="{}/part.obj"/><mesh name="b" file="../b/part.obj"/></asset></mujoco>'
ATTACHING = """<mujoco><asset><model name="arm" file="../a/arm.xml"/></asset>
<worldbody><body><attach model="arm" body="upper" prefix="my_"/></body></worldbody></mujoco>"""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("outside.xml", MESHED.replace("</mujoco>", MESHES.format("../a"))),
        ("absolute.xml", MESHED.replace("</mujoco>", MESHES.format("ROOT/a"))),
        ("including.xml", '<mujoco><include file="../a/arm.xml"/></mujoco>'),
        ("attaching.xml", ATTACHING),
        ("windows.XML", "\ufeff" + ARM.strip().replace("\n", "\r\n")),
        ("suffix.mjcf", MESHED.replace("</mujoco>", MESHES.format("../a"))),
        ("including.mjcf", '<mujoco><include file="../a/arm.xml"/></mujoco>'),
    ],
    ids=lambda value: "" if "<" in value else value,
)
def test_the_packed_model_simulates_bit_for_bit_as_the_files_did(name, text, tmp_path):
    root = tmp_path / "files"
    for folder, length in (("a", 0.1), ("b", 0.3), ("main", 1)):
        (root / folder).mkdir(parents=True)
        (root / folder / "part.obj").write_text(TETRAHEDRON.format(length))
    (root / "a/arm.xml").write_text(ARM.replace('<body pos="0 0 1">', '<body name="upper" pos="0 0 1">'))
    (path := root / "main" / name).write_text(text.replace("ROOT", str(root)))
    original = task_of("mujoco", xml=str(path))
    (tmp_path / "model.mjz").write_bytes(packed_model(str(path)))
    shutil.rmtree(root)
    actions = random_actions(original, 5, 1)
    assert torch.equal(
        states_of(task_of("mujoco", xml=str(tmp_path / "model.mjz")), actions), states_of(original, actions)
    )
