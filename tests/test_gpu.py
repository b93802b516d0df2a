"""Skipped without a CUDA device."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import lit_qd
from lit_qd import accelerate
from lit_qd.collection.rollout import Rollout
from lit_qd.population import restarts
from lit_qd.qd.emitters.imagined import Imagined
from lit_qd.qd.emitters.iso_line import Variation
from tests.helpers import TINY, fit, module_for, part, train

pytestmark = pytest.mark.gpu
CUDA, CPU = "trainer.accelerator=cuda", "trainer.accelerator=cpu"
ROBOT = Path(__file__).parents[1] / "examples" / "robots" / "quadruped.xml"
PENDULUM = ("task=gymnasium", "task.id=Pendulum-v1", "task.descriptor={observation: [2], bounds: [[-8, 8]]}")
CASES = TINY | {
    "ddm_td3_late": (*TINY["ddm_td3"], "task.reward_delay=10", "learner.target_steps=3"),
    "ddm_ppo_ranks": (*TINY["ddm_ppo"], "learner.rank_temperature=0.5"),
    "gda_qd_valued": (*TINY["gda_qd"], "algorithm.actor.critic=true"),
    "gda_qd_ant": (*TINY["gda_qd"], "task=ant_trap"),
    "map_elites_noisy": (*TINY["map_elites"], "task.random_start=true"),
    "gda_qd_replays": (*TINY["gda_qd"], "task.random_start=true", "archive.shape=[3,3]", "archive.replay_share=0.9"),
    "gda_qd_memory": (*TINY["gda_qd"], "task.memory=true"),
    "gda_qd_robot": (*TINY["gda_qd"], "task=mujoco", f"task.xml={ROBOT}"),
    "gda_qd_gymnasium": (*TINY["gda_qd"], *PENDULUM),
    "ddm_td3_hopper": (*TINY["ddm_td3"], "task=hopper", "learner.layer_norm=true"),
    "ddm_ppo_memory": (*TINY["ddm_ppo"], "task.memory=true"),
    "ddm_sac": (*TINY["independent_sac"], "algorithm=ddm"),
}


@pytest.mark.parametrize("name", CASES)
def test_graphs_train_as_eager_code_does(name, monkeypatch, tmp_path):
    monkeypatch.setattr(restarts, "FEW_ITERATIONS", 1)
    fit(*CASES[name], CUDA, "budget.iterations=6", out=tmp_path / "graphed")
    monkeypatch.setattr(accelerate, "EAGER_CALLS", torch.inf)
    fit(*CASES[name], CUDA, "budget.iterations=6", out=tmp_path / "eager")
    graphed, eager = (lit_qd.load(tmp_path / run) for run in ("graphed", "eager"))
    assert_close(graphed.weights, eager.weights, atol=1e-3, rtol=1e-3)


@contextmanager
def no_host_sync():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_gda_qds_loops_stay_on_the_device():
    module = fit(*TINY["gda_qd_critic"], CUDA, "budget.iterations=6").cuda()
    batch = module.critic.batch(module.replay.sample(1, 16))
    with no_host_sync():
        part(module, Imagined).round(module.task.reset(16))
        children = part(module, Variation).ask(16)
        episodes = module.play(children)
        module.archive.add(children, episodes.fitness[:, 0], episodes.descriptor[:, 0])
        module.replay.sample(4, 1, 16)
        module.critic.update(batch, with_actor=True)
    assert all(each.is_cuda for each in (module.archive.genotype, module.replay.rows, episodes.state))


@pytest.mark.parametrize("task", ["point_maze", "point_walls", "frozen_lake_4x4"])
@pytest.mark.parametrize("fuse", [False, True])
def test_episodes_equal_the_cpus(task, fuse):
    module = module_for("algorithm=map_elites", f"task={task}", "task.episode_length=30")
    weights = module.actor.mlp.initial(64, gain=2)
    expected = module.play(weights).fitness
    play = Rollout(module.cuda().task, module.actor, fuse=fuse)
    for _ in range(accelerate.EAGER_CALLS + 2):
        assert_close(play(weights.cuda()).fitness.cpu(), expected, atol=1e-2, rtol=1e-3)


@pytest.mark.parametrize("name", ["gda_qd", "ddm_td3", "qd_rl_ppo", "nsra_es"])
@pytest.mark.parametrize(("first", "second"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_resumes_on_another_device(name, first, second, tmp_path):
    before = fit(*TINY[name], f"trainer.accelerator={first}", "budget.iterations=4", out=tmp_path)
    resumed = module_for(*TINY[name], f"trainer.accelerator={second}", "budget.iterations=8")
    resumed.restore(tmp_path / "checkpoints" / "last.ckpt")
    assert torch.equal(resumed.policies().weights, lit_qd.load(tmp_path).weights)
    assert train(resumed).metrics["iteration"] == 8
    assert resumed.metrics["qd_score"] >= before.metrics["qd_score"]


@pytest.mark.parametrize("name", ["gda_qd", "ddm_td3", "ddm_ppo"])
def test_starts_from_a_cpus_run(name, tmp_path):
    fit(*TINY[name], "budget.iterations=4", out=tmp_path)
    first, again = (fit(*TINY[name], on, f"init={tmp_path}", "budget.iterations=1") for on in (CUDA, CPU))
    assert_close(first.policies().fitness.max(), again.policies().fitness.max(), atol=1e-2, rtol=1e-3)


@pytest.mark.parametrize("name", ["gda_qd", "ddm_td3", "ddm_ppo"])
def test_trains_in_bf16(name):
    module = fit(*TINY[name], CUDA, "trainer.precision=bf16-mixed", "budget.iterations=5")
    weights = module.policies().weights
    assert weights.dtype == torch.float32
    assert weights.isfinite().all()


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA devices")
@pytest.mark.parametrize("name", ["gda_qd", "ddm_td3"])
def test_two_gpus_over_nccl(name, tmp_path):
    overrides = (*TINY[name], CUDA, "trainer.devices=2", "budget.iterations=4", "logger=none")
    subprocess.run([sys.executable, "-m", "lit_qd", "fit", *overrides, "--out", tmp_path], check=True, env=os.environ)
    saved = torch.load(tmp_path / "checkpoints" / "last.ckpt")["lit_qd"]
    assert saved["ranks"] == 2
    assert torch.equal(*(replay["rows"][:10] for replay in saved["replays"])) == (name == "ddm_td3")
