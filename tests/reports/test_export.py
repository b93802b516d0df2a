import json
import math
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_map

import lit_qd
from lit_qd.networks.label import Label
from lit_qd.reports.export import export
from tests.helpers import TINY, fit, onnx_session
from tests.reports.support import CART, CART_BOUNDS, SMALL_ELITES, Cart, cli, play

ONLY_ONNXRUNTIME = """
import json, sys
sys.modules["torch"] = sys.modules["lit_qd"] = sys.modules["onnx"] = None
import numpy, onnxruntime
path, observations = json.load(sys.stdin)
actions = onnxruntime.InferenceSession(path).run(["action"], {"observation": numpy.float32(observations)})[0]
print(json.dumps(actions.tolist()))
"""


def test_onnx_gives_the_trained_actions_without_torch_and_with_normaliser_and_bounds(tmp_path):
    pytest.importorskip("onnxruntime")
    pendulum = ("task=gymnasium", "task.id=Pendulum-v1")
    module = fit(*TINY["independent_ppo"], *pendulum, "budget.iterations=4", out=tmp_path / "run")
    observations = torch.randn(100, 3) * torch.tensor([1, 1, 8])
    assert module.learner.scaled.mean.abs().max() > 0.01
    scaled = module.learner.scaled(observations.expand(5, -1, -1))
    trained = 2 * module.learner.act(scaled)[3].detach()  # The torque is in [-2, 2].

    assert cli("export", tmp_path / "run", "--member", 3, "--out", tmp_path / "policy.onnx") == 0
    given = json.dumps([str(tmp_path / "policy.onnx"), observations.tolist()])
    answer = subprocess.check_output([sys.executable, "-c", ONLY_ONNXRUNTIME], input=given, text=True)
    for actions in (torch.tensor(json.loads(answer)), lit_qd.load(tmp_path / "run")[3](observations)):
        torch.testing.assert_close(actions, trained, atol=1e-5, rtol=0)
    assert b"lit_qd/networks" not in (tmp_path / "policy.onnx").read_bytes()


def test_an_exported_elite_reaches_its_stored_return_in_the_plain_environment(run, tmp_path):
    folder, out = run("maze"), tmp_path / "new folder" / "élite.onnx"
    assert cli("export", folder, "--descriptor", -0.5, -0.6, "--out", out) == 0
    session, stored = onnx_session(out), lit_qd.load(folder).nearest([-0.5, -0.6])
    env = gymnasium.make("lit_qd.tasks:lit_qd/PointMaze-v0", max_episode_steps=20)
    total, info, _ = play(env, lambda observation: session.run(None, {"observation": observation[None]})[0][0])
    assert total == pytest.approx(stored.fitness, abs=1e-4)
    assert (info["x_position"], info["y_position"]) == pytest.approx(stored.descriptor, abs=1e-5)
    assert session.get_inputs()[0].shape == ["batch", 2]
    assert float(session.get_modelmeta().custom_metadata_map["fitness"]) == stored.fitness


def batch_of_one(observation):
    def leaf(value):
        tensor = torch.as_tensor(value)[None]
        return tensor.float() if tensor.is_floating_point() else tensor

    return tree_map(leaf, observation)


@pytest.mark.parametrize(
    ("algorithm", "discrete"), [(SMALL_ELITES, True), (TINY["independent_td3"], False)], ids=["elites", "members"]
)
def test_a_users_environment_from_fit_to_both_exports(tmp_path, algorithm, discrete):
    folder, settings = tmp_path / "run", (f"task.kwargs.discrete={discrete}", "budget.iterations=2", "logger=none")
    assert cli("fit", *algorithm, *CART, CART_BOUNDS, *settings, "task.episode_length=8", "--out", folder) == 0
    for name in ("policy.onnx", "policy.pt2"):
        assert cli("export", folder, "--best", "--out", tmp_path / name) == 0  # with no --trust
    best, session = lit_qd.load(folder).best(), onnx_session(tmp_path / "policy.onnx")
    program = torch.export.load(tmp_path / "policy.pt2").module()

    def onnx(observation):
        batch = tree_map(torch.Tensor.numpy, batch_of_one(observation))
        names = ("observation.body.0", "observation.body.1", "observation.gear")
        return session.run(None, dict(zip(names, (*batch["body"], batch["gear"]), strict=True)))[0][0]

    def pt2(observation):
        return program(batch_of_one({key: observation[key] for key in Cart.observation_space}))[0].numpy()

    for act in (onnx, pt2, lambda observation: best(observation).numpy()):
        total, info, ended_early = play(gymnasium.wrappers.TimeLimit(Cart(discrete), 8), act)
        assert ended_early or not discrete
        np.testing.assert_allclose([total, info["x"], info["y"]], [best.fitness, *best.descriptor], atol=1e-4)


def test_an_environment_with_no_time_limit_is_refused_with_the_remedy(tmp_path, capsys):
    endless = "task.id=tests.reports.support:EndlessCart-v0"
    assert cli("fit", *SMALL_ELITES, *CART, CART_BOUNDS, endless, "--out", tmp_path / "run") == 2
    assert "task.episode_length" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_discrete_observation_is_a_batch_of_integers(run, tmp_path):
    folder = run("lake")
    assert cli("export", folder, "--member", 1, "--out", tmp_path / "policy.pt2") == 0
    actions = torch.export.load(tmp_path / "policy.pt2").module()(torch.arange(16))
    assert actions.tolist() == [int(lit_qd.load(folder)[1](cell)) for cell in range(16)]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--member", 5], "the run has 5"),
        (["--member", -1], "whole number"),
        (["--descriptor", 1], "2 finite numbers"),
        (["--descriptor", "nan", 1], "2 finite numbers"),
        ([], "is required"),
        (["--best", "--member", 1], "not allowed"),
        (["--best", "--out", "lake/config.yaml"], ".onnx or .pt2"),
    ],
)
def test_bad_choices(run, tmp_path, monkeypatch, capsys, words, cause):
    monkeypatch.chdir(tmp_path)
    assert cli("export", run("lake"), "--out", "policy.pt2", *words) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "policy.pt2").exists()


def test_a_failed_export_leaves_the_old_file(run, tmp_path, monkeypatch, capsys):
    def fill_the_disk(file):
        raise OSError(28, "No space left on device")

    out = tmp_path / "out" / "policy.pt2"
    out.parent.mkdir()
    out.write_text("old")
    folder = run("lake")
    monkeypatch.setattr("os.fsync", fill_the_disk)
    assert cli("export", folder, "--best", "--out", out) == 1
    assert "No space left" in capsys.readouterr().err
    assert [path.read_text() for path in out.parent.iterdir()] == ["old"]


@pytest.mark.parametrize("suffix", [".onnx", ".pt2"])
def test_a_file_carries_its_label_as_valid_json(suffix, tmp_path):
    policy = fit(*TINY["map_elites"], "budget.iterations=1").policies().best()
    policy.label = Label(1.5, (0.25, math.nan), math.inf, (0.5, 2.0), 7)
    export(policy, path := tmp_path / f"policy{suffix}")
    if suffix == ".onnx":
        metadata = onnx_session(path).get_modelmeta().custom_metadata_map
        label = {name: json.loads(metadata[name]) for name in Label._fields}
    else:
        torch.export.load(path, extra_files=(files := {"label.json": ""}))
        label = json.loads(files["label.json"])
    assert label == Label(1.5, [0.25, None], None, [0.5, 2.0], 7)._asdict()
