import gymnasium
import numpy as np
import pytest
import torch
from torch.testing import assert_close

import lit_qd
from lit_qd.networks.summary import DAMPING, TICK, damping, having_done, having_seen, summary_size
from lit_qd.qd.emitters.imagined import Imagined
from lit_qd.reports.evaluation import evaluate
from lit_qd.reports.export import export
from lit_qd.reports.video import record
from tests.helpers import TINY, fit, module_for, onnx_session, part, train
from tests.tasks.support import play, random_actions, task_of

CUE = "tests.tasks.history_envs:Cue-v0"
SHORT_CUE = ("task=gymnasium", f"task.id={CUE}", "task.kwargs.delay=3", "task.episode_length=4")
PPO = ("algorithm=independent", "algorithm.members=1", "learner=ppo", "learner.episodes=32", "learner.hidden=[16]")


def test_the_summary_of_a_known_history():
    summary = torch.zeros(summary_size(1, 1))
    for observation in (4.0, 10.0, 1.0):
        summary = having_done(having_seen(summary, torch.tensor([observation])), torch.tensor([observation / 10]))
    # now, change, recent, mean, first, least, most, the last action, the clock
    assert_close(summary, torch.tensor([1, -9, 4.24, 5, 4, 1, 10, 0.1, 3 * TICK]))


def test_only_the_history_of_plain_noise_is_damped():
    noise, cue = torch.randn(20, 16, 5), torch.randn(16).sign()  # [time, episodes, columns]
    noise[..., 1] = 0.05 * noise[..., 1] + cue * (torch.arange(20) == 3).unsqueeze(1)
    noise[..., 2] += 0.5 * cue
    noise[..., 3] = noise[..., 3].cumsum(0)
    noise[0, :, 4] = cue
    summaries = [torch.zeros(16, summary_size(5, 1))]
    for observation in noise:
        summaries.append(having_seen(summaries[-1], observation))
    by_column = damping(torch.cat(summaries[1:]), 5)[:35].view(7, 5).T
    assert by_column[0].tolist() == [1, *[DAMPING] * 6]
    assert by_column[4].tolist() == [1, DAMPING, DAMPING, DAMPING, 1, DAMPING, DAMPING]
    assert (by_column[1:4] == 1).all()


@pytest.mark.parametrize("name", ["point_walls", "frozen_lake_4x4", "hopper"])
def test_memory_changes_nothing_but_the_observation(name):
    episodes = []
    for memory in (False, True):
        task = task_of(name, episode_length=12, memory=memory)
        torch.manual_seed(0)
        episodes.append(play(task, random_actions(task, 12, 3)))
        episodes[-1]["state"] = task.raw_observation(episodes[-1]["state"])
    assert_close(*episodes, rtol=0, atol=0)


@pytest.fixture(scope="module")
def cue_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("cue") / "run"
    fit(*PPO, *SHORT_CUE, "task.memory=true", "learner.learning_rate=0.01", "budget.iterations=12", out=out)
    return out


def success(act, reset):
    env, wins = gymnasium.make(CUE, delay=3), 0
    for seed in range(40):
        reset()
        observation, over = env.reset(seed=seed)[0], False
        while not over:
            observation, reward, over, _, _ = env.step(act(observation))
        wins += reward
    return wins / 40


def test_a_cue_is_acted_on_only_with_memory(cue_run):
    policy = lit_qd.load(cue_run).best()
    assert success(lambda observation: policy(observation).numpy(), policy.reset) == policy.fitness == 1
    control = fit(*PPO, *SHORT_CUE, "learner.learning_rate=0.01", "budget.iterations=12").policies().best()
    assert success(lambda observation: control(observation).numpy(), control.reset) < 0.7


def test_it_is_evaluated_and_filmed_with_its_memory(cue_run):
    config, policies = lit_qd.configure(cue_run), lit_qd.load(cue_run)
    assert evaluate(config, policies, 20, 0).scores["return_best"] == 1
    clips = [record(config, policies, 0, seed, path_only=False) for seed in range(4)]
    assert [(clip.episode_return, clip.frames[-1][0, 0, 0]) for clip in clips] == [(1, 4)] * 4


def test_exported_files_carry_the_memory_between_calls(cue_run, tmp_path):
    policy, observations = lit_qd.load(cue_run).best(), torch.randn(6, 3, 2)
    for name in ("policy.onnx", "policy.pt2"):
        export(policy, tmp_path / name)
    session, program = (
        onnx_session(tmp_path / "policy.onnx"),
        torch.export.load(tmp_path / "policy.pt2"),
    )
    assert [each.shape for each in session.get_inputs()] == [["batch", 2], ["batch", policy.memory_size]]
    in_onnx, in_torch = np.zeros((3, policy.memory_size), np.float32), torch.zeros(3, policy.memory_size)
    for observation in observations:
        from_onnx, in_onnx = session.run(
            ["action", "next_memory"], {"observation": observation.numpy(), "memory": in_onnx}
        )
        from_torch, in_torch = program.module()(observation, in_torch)
        assert_close([torch.from_numpy(from_onnx), from_torch], [policy(observation)] * 2, atol=1e-4, rtol=0)


def test_reset_starts_all_rows_or_some(cue_run):
    policy, first, second = lit_qd.load(cue_run).best(), torch.eye(2), -torch.eye(2)
    fresh = policy(second)
    policy.reset()
    policy(first)
    continued = policy.step(second, policy.memory)[0]
    policy.reset([True, False])
    assert_close(policy(second), torch.stack([fresh[0], continued[1]]))
    with pytest.raises(ValueError, match="reset"):
        policy(first[0])


@pytest.mark.parametrize("name", ["map_elites", "ddm_td3", "ddm_dqn"])
def test_a_saved_policy_repeats_its_training_episode(name):
    more = ["algorithm.restarts=false"] * (name != "map_elites")
    module = fit(*TINY[name], "task.memory=true", "budget.iterations=2", *more)
    policies, task = module.policies(), module.task.unwrapped
    weights = module.archive.elites()["genotype"] if name == "map_elites" else module.member_weights()
    played = getattr(module, "play_greedy", module.play)(weights[:1])
    policy, steps = policies[0], int(played.length)
    for observation, action in zip(
        task.observe(played.state[0, 0, :steps, : task.state_size]), played.action[0, 0], strict=False
    ):
        if task.actions.discrete:
            assert policy(observation.argmax()) == action.argmax()
        else:
            assert_close(policy(observation), action, atol=1e-4, rtol=0)


def test_a_run_with_memory_resumes_exactly(tmp_path):
    overrides = (*TINY["independent_ppo"], "task.memory=true", "horizon.iterations=4")
    whole = train(module_for(*overrides, "budget.iterations=4"))
    fit(*overrides, "budget.iterations=2", out=tmp_path / "run")
    resumed = train(lit_qd.resume(tmp_path / "run", "budget.iterations=4"))
    assert torch.equal(resumed.policies().weights, whole.policies().weights)


@pytest.mark.parametrize("name", ["point_maze", "ant_trap"])
def test_imagined_episodes_keep_their_memory_by_rule(name):
    module = fit(*TINY["gda_qd"], f"task={name}", "task.episode_length=6", "task.memory=true", "budget.iterations=2")
    task, weights = module.task, module.archive.elites()["genotype"]
    state = part(module, Imagined).play(weights, start=task.reset(len(weights))).state[:, 0]
    most = task.observe(state)[..., : 7 * task.unwrapped.observation_size].chunk(7, dim=-1)[6]
    assert_close(most, task.raw_observation(state).cummax(1).values)
