import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from torch.testing import assert_close

import lit_qd
from lit_qd.errors import InputError
from lit_qd.reports.export import export
from lit_qd.tasks import make_task, open_task
from lit_qd.tasks.env import TaskEnv
from tests.helpers import TINY, fit, module_for, onnx_session, train
from tests.tasks import history_envs
from tests.tasks.support import SETTINGS, player, random_actions, states_of, task_of

OWN = "tests.tasks.history_envs"
ELITES = (*TINY["map_elites"], "task=gymnasium", "task.descriptor={observation: [0], bounds: [[-2, 2]]}")


def given(env, **settings):
    return open_task(SETTINGS.validate_python({"name": "gymnasium", **settings}), env)[0]


def test_listed_wrappers_give_the_episode_of_the_env_wrapped_in_python():
    wrappers = [
        {"RescaleAction": {"min_action": [0], "max_action": [1]}},
        {"name": "gymnasium.wrappers.TimeAwareObservation", "normalize_time": True},
        {"name": "FrameStackObservation", "kwargs": {"stack_size": 2}},
        "FlattenObservation",
        {"TransformReward": {"func": f"{OWN}.halved"}},
        {f"{OWN}.Scaled": {"by": 3}},
    ]
    task, stock = task_of("gymnasium", id="Pendulum-v1", episode_length=6, wrappers=wrappers), gymnasium.wrappers
    env = stock.RescaleAction(gymnasium.make("Pendulum-v1", max_episode_steps=6), np.float32(0), np.float32(1))
    env = stock.FlattenObservation(stock.FrameStackObservation(stock.TimeAwareObservation(env, normalize_time=True), 2))
    actions = random_actions(task, 6, 1)
    states = states_of(task, actions, task.start_from(np.array([7])))
    env.reset(seed=7)
    for action, state in zip(actions[:, 0], states[1:, 0], strict=True):
        observation, reward, *_ = env.step((action.numpy() + 1) / 2)
        assert_close(state[:9], torch.tensor([*observation, 1.5 * reward]).float())


@pytest.mark.parametrize(
    ("wrappers", "message"),
    [
        (["FrameStack"], "no wrapper FrameStack. Did you mean FrameStackObservation"),
        ([{"ClipReward": {"least": 0}}], "cannot apply ClipReward.*least"),
        (["NormalizeObservation"], "running statistics"),
        ([f"{OWN}.nothing"], "should give the wrapped environment"),
    ],
)
def test_a_faulty_wrapper_is_named(wrappers, message):
    with pytest.raises(InputError, match=message):
        task_of("gymnasium", id="Pendulum-v1", wrappers=wrappers)


def test_only_wrappers_that_run_other_code_need_trust():
    wrappers = ["FlattenObservation", "mine.Mine", {"TransformReward": {"func": "mine.fn"}}]
    settings = SETTINGS.validate_python({"name": "gymnasium", "id": "Pendulum-v1", "wrappers": wrappers})
    assert settings.user_code == ["mine.Mine", "mine.fn"]


def test_physics_changes_reach_gymnasiums_mujoco_envs():
    task = task_of("gymnasium", id="InvertedPendulum-v5", gravity_scale=2, episode_length=3)
    assert [copy.env.unwrapped.model.opt.gravity[2] for copy in task.local.copies] == [-2 * 9.81] * 2
    with pytest.raises(InputError, match="need a MuJoCo environment"):
        task_of("gymnasium", id="Pendulum-v1", gravity_scale=2)


def test_a_factory_trains_as_its_id_does_and_resumes(tmp_path):
    by_id = fit(*ELITES, f"task.id={OWN}:Corners-v0", "budget.iterations=3").policies()
    for name, factory in (("named", history_envs.make_corners), ("nameless", lambda: history_envs.Corners())):
        fit(*ELITES, "budget.iterations=2", task=factory, out=tmp_path / name)
        resumed = train(lit_qd.resume(tmp_path / name, "budget.iterations=3", task=factory))
        assert torch.equal(resumed.policies().weights, by_id.weights)
    assert make_task(lit_qd.configure(tmp_path / "named").task).episode_length == 20
    with pytest.raises(InputError, match=r"given from Python.*task\.factory"):
        lit_qd.resume(tmp_path / "nameless")


def test_workers_run_a_factory_whose_env_only_this_process_registered():
    gymnasium.register("OnlyHere-v0", history_envs.Corners, max_episode_steps=3)
    task = given(lambda: gymnasium.make("OnlyHere-v0"), workers=1)
    assert_close(states_of(task, torch.ones(3, 2, 2))[-1, :, 0], torch.full((2,), 0.3))
    assert task.pool is task.workers
    task.close()


@pytest.mark.parametrize(("mode", "count"), [*((mode, 3) for mode in AutoresetMode), (AutoresetMode.NEXT_STEP, 1)])
def test_a_vector_env_gives_the_episodes_of_single_envs(mode, count):
    keys = {"way": "way", "descriptor": {"info": ["place"]}, "memory": True}
    envs = SyncVectorEnv([history_envs.make_corners] * count, autoreset_mode=mode, copy=False)
    single, vector = (player(given(env, **keys)) for env in (history_envs.make_corners, envs))
    weights, noise = single.actor.mlp.initial(4), torch.randn(30, 4, 2, 2)
    expected, played = single(weights, 2, noise), vector(weights, 2, noise)
    assert expected.length.min() < expected.length.max()
    for name in ("length", "fitness", "descriptor", "terminated", "way"):
        assert_close(getattr(played, name), getattr(expected, name), atol=1e-4, rtol=0)
    vector.task.close()
    assert not envs.closed


def test_every_policy_meets_all_the_copies_of_a_vector_env():
    envs = SyncVectorEnv([lambda by=by: history_envs.Scaled(history_envs.make_corners(), by) for by in (1, 2)])
    play = player(given(envs))
    east = torch.zeros(2, play.actor.mlp.parameter_count).index_fill_(1, torch.tensor([-2]), 3)
    assert {float(play(east).fitness[0]) for _ in range(8)} == {1, 2}


def test_a_native_vector_env_trains_in_imagination_too():
    envs = gymnasium.make_vec("CartPole-v1", 6)
    overrides = (*TINY["da_qd"], *ELITES[-2:], "archive.replays=0", "budget.iterations=2")
    module = fit(*overrides, task=envs)
    assert module.counters.evaluations == 32
    assert 8 <= module.metrics["max_fitness"] <= 20
    with pytest.raises(InputError, match="running statistics"):
        given(gymnasium.wrappers.vector.NormalizeObservation(envs))


def switches(binary):
    return "task=gymnasium", f"task.id={OWN}:Switches-v0", f"task.kwargs.binary={binary}", "task.episode_length=5"


@pytest.mark.parametrize(("learner", "binary"), [("ppo", False), ("dqn", True)])
@pytest.mark.learning
def test_several_choices_at_once_are_learned(learner, binary):
    keys = (f"learner={learner}", "learner.hidden=[32]", "learner.episodes=16", "learner.batch_size=40")
    keys += ("learner.learning_rate=0.01", "learner.discount=0", "algorithm=independent", "algorithm.members=1")
    policy = fit(*keys, *switches(binary), "budget.iterations=15").policies().best()
    env = history_envs.Switches(binary)
    for seed in range(10):
        observation = env.reset(seed=seed)[0]
        assert policy(observation).tolist() == observation.tolist()


def test_several_choices_at_once_are_exported(tmp_path):
    policies = fit(
        *TINY["map_elites"], *ELITES[-1:], *switches(False), "archive.replays=0", "budget.iterations=1"
    ).policies()
    policies.save(tmp_path / "policies.safetensors")
    with pytest.warns(UserWarning, match="noisy"):
        policy, observations = lit_qd.load(tmp_path / "policies.safetensors")[0], 5 * torch.randn(50, 2)
    export(policy, tmp_path / "policy.onnx")
    actions = onnx_session(tmp_path / "policy.onnx").run(None, {"observation": observations.numpy()})[0]
    assert actions.tolist() == policy(observations).tolist()
    assert all(map(history_envs.Switches().action_space.contains, actions))


@pytest.mark.parametrize("name", ["ddm_td3", "pga_me"])
def test_what_needs_continuous_actions_says_so(name):
    with pytest.raises(InputError, match="needs continuous actions"):
        module_for(*TINY[name], *switches(True))


@pytest.mark.parametrize(
    ("actions", "chosen", "move"),
    [("multi", [0, 1, 0, 0, 0, 1], 4), ("multi_one_hot", [0, 1, 0, 0, 0, 1], 2), ("binary", [0, 1, 1, 0, 0, 1], 2)],
)
def test_a_torchrl_env_takes_several_choices_and_names_its_ways(actions, chosen, move):
    keys = {"episode_length": 3, "way": "twice", "episode_info": ["twice"], "kwargs": {"actions": actions}}
    task = task_of("torchrl", factory="tests.tasks.own_tasks.Walk", **keys)
    states = states_of(task, torch.tensor(chosen).float().expand(3, 2, -1))
    assert task.info(states)["twice"][1:, 0].tolist() == [2 * move, 4 * move, 6 * move]
    assert task.ways_taken() == [str(6 * move)] * 2
    assert TaskEnv(task, 2).rollout(2)["action"].sum(-1).unique() == len(task.actions.discrete)
