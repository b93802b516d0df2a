"""TorchRL environments as they are commonly written."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode
from tensordict.nn import TensorDictModule
from torch.testing import assert_close
from torchrl.envs import GymEnv, GymWrapper, SerialEnv, VecNormV2

from lit_qd.errors import InputError
from lit_qd.networks.label import Label
from lit_qd.networks.policy import Policy
from lit_qd.reports.export import export
from tests.tasks.own_tasks import Careless, Walk
from tests.tasks.support import play, player, task_of

HERE = "tests.tasks.own_tasks"


def task_from(monkeypatch, factory, **settings):
    monkeypatch.setattr(f"{HERE}.made", factory, raising=False)
    return task_of("torchrl", **{"factory": f"{HERE}.made", "episode_length": 5} | settings)


def policy_of(task):
    mlp = player(task).actor.mlp
    weights = mlp.initial(1, gain=3)
    return weights, Policy(mlp, weights[0], task.observations, task.actions, Label())


def test_one_rows_ending_leaves_the_others_alone_and_a_descriptor_may_wait_for_it(monkeypatch):
    task = task_from(monkeypatch, Careless, descriptor={"info": ["landed"]})
    episodes = play(task, torch.tensor([[1.0], [-1.0]]).expand(5, -1, -1))
    assert not task.noisy and episodes["length"].tolist() == [2, 5]
    assert episodes["fitness"].tolist() == [3, -15] and episodes["descriptor"].tolist() == [[2], [-5]]


def test_an_env_that_restarts_rows_alone_is_never_stepped_past_an_ending(monkeypatch):
    class Strict(Walk):
        def _step(self, tensordict):
            assert (tensordict["observation"] < 10).all()
            return super()._step(tensordict)

    task = task_from(monkeypatch, lambda count: Strict(count, spread=1))
    assert play(task, torch.tensor([[1.0], [-1.0]]).expand(5, -1, -1))["fitness"].tolist() == [10, 0]


@pytest.mark.parametrize(
    ("keys", "entry", "seen"),
    [
        (["observation"], "observation", [0.5, 1]),
        (["observation.clock"], ("observation", "clock"), [1]),
        ([["observation", "clock"], "observation.place"], None, [1, 0.5]),
    ],
)
def test_nested_observations(monkeypatch, keys, entry, seen):
    task = task_from(monkeypatch, Careless, observation_keys=keys, descriptor={"info": ["observation.place"]})
    state = task.transition(task.reset(1), torch.full((1, 1), 0.5))
    assert task.observe(state).tolist() == [seen] and task.describe(state).tolist() == [[0.5]]
    policy, data = policy_of(task)[1], task.data
    assert_close(policy(data[entry] if entry else data), policy.network(task.observe(state)).tanh())


def vector(mode):
    def make(count):
        options = {"vectorization_mode": "sync", "vector_kwargs": {"autoreset_mode": mode}}
        return GymWrapper(gymnasium.make_vec("CartPole-v1", count, **options))

    return make


@pytest.mark.parametrize(
    "factory",
    [
        lambda count: GymEnv("CartPole-v1", num_envs=count),
        lambda count: SerialEnv(count, lambda: GymEnv("CartPole-v1")),
        vector(AutoresetMode.SAME_STEP),
        vector(AutoresetMode.DISABLED),
    ],
    ids=["next step", "serial", "same step", "disabled"],
)
def test_the_last_observation_is_the_true_one(monkeypatch, factory):
    monkeypatch.setattr(GymEnv, "_async_env", lambda env, makers: gymnasium.vector.SyncVectorEnv(makers))
    with closing(task_from(monkeypatch, factory, episode_length=30, descriptor={"observation": [0, 1, 2, 3]})) as task:
        actions = torch.eye(2)[torch.tensor([[0, 0], [0, 1], [0, 1]] * 10)]
        episodes = play(task, actions)
    env = gymnasium.make("CartPole-v1").unwrapped
    for row in range(2):
        env.reset()
        env.state, length = np.float64(episodes["state"][row, 0, :4]), episodes["length"][row]
        steps = [env.step(int(action.argmax())) for action in actions[:length, row]]
        assert steps[-1][2] or length == 30
        assert_close(episodes["descriptor"][row], torch.from_numpy(steps[-1][0]), atol=1e-4, rtol=0)
    assert episodes["length"][0] < episodes["length"][1]


@pytest.mark.parametrize("actions", ["one_hot", "categorical"])
def test_a_saved_policy_gives_what_the_env_takes(monkeypatch, tmp_path, actions):
    task, env = task_from(monkeypatch, lambda count: Walk(count, actions)), Walk(1, actions)
    weights, policy = policy_of(task)
    weights[0, -1] = policy.network[-1].bias[-1] = 0.1
    export(policy, tmp_path / "policy.pt2")
    for act in (policy, torch.export.load(tmp_path / "policy.pt2").module()):
        # The env asserts that each action is in its spec. Its observations are float64.
        steps = env.rollout(5, TensorDictModule(act, ["observation"], ["action"]))
        assert steps["next", "reward"].sum() == player(task)(weights).fitness > 0


def test_a_running_normaliser_is_refused(monkeypatch):
    with pytest.raises(InputError, match="between episodes"):
        task_from(
            monkeypatch, lambda count: Walk(count).append_transform(VecNormV2(["twice"])), observation_keys=["twice"]
        )


@pytest.mark.gpu
def test_an_env_on_a_gpu_is_acted_on_there(monkeypatch):
    on_cpu = player(task_from(monkeypatch, Careless))
    weights = on_cpu.actor.mlp.initial(2)
    expected = on_cpu(weights).fitness
    task = task_from(monkeypatch, lambda count: Careless(count, "cuda"))
    devices, transition = set(), task.transition
    task.transition = lambda state, action: devices.update({state.is_cuda, action.is_cuda}) or transition(state, action)
    rollout = player(task)
    for _ in range(4):  # More calls than a CUDA graph would wait for.
        assert_close(rollout(weights.cuda()).fitness.cpu(), expected, atol=1e-4, rtol=1e-4)
    assert devices == {True}
