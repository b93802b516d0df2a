import pytest
import torch

from lit_qd.errors import InputError
from tests.tasks.support import play, states_of, task_of


def walk(**settings):
    return task_of("torchrl", **{"factory": "tests.tasks.own_tasks.Walk", "episode_length": 5} | settings)


@pytest.mark.parametrize("actions", ["bounded", "categorical", "one_hot"])
def test_torchrl_episodes_end_apart_and_at_their_last_position(actions):
    task = walk(kwargs={"actions": actions}, descriptor={"info": ["twice"]})
    action = torch.tensor([[1.0], [-1.0]]) if actions == "bounded" else torch.eye(6)[[5, 0]]
    episodes = play(task, action.expand(5, -1, -1))
    assert episodes["length"].tolist() == [2, 5]
    assert episodes["terminated"].tolist() == [True, False]
    assert episodes["fitness"].tolist() == [10, 0]
    assert episodes["descriptor"].tolist() == [[20], [0]]


def test_torchrl_observation_keys_and_descriptor_function():
    task = walk(observation_keys=["odd", "observation"], descriptor={"function": "tests.tasks.own_tasks.summed"})
    state = task.transition(task.reset(1), torch.ones(1, 1))
    assert [part.path for part in task.observations] == [("odd",), ("observation",)]
    assert task.observe(state).tolist() == [[0, 1, 5]]
    assert task.describe(state).tolist() == [[10, 11, 15]]


def test_torchrl_episodes_follow_torchs_seed_alone():
    used, fresh = walk(kwargs={"spread": 1}), walk(kwargs={"spread": 1})
    earlier = used.reset(3)
    results = []
    for task in (used, fresh):
        torch.manual_seed(1)
        results.append(states_of(task, torch.zeros(5, 3, 1)))
    assert torch.equal(*results) and not torch.equal(results[0][0], earlier)


def test_a_nan_action_never_reaches_a_torchrl_env():
    actions = torch.zeros(3, 2, 1)
    actions[0, 1] = torch.nan
    assert play(walk(), actions)["fitness"].isnan().tolist() == [False, True]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"episode_length": None}, "Set task.episode_length"),
        ({"kwargs": {"actions": "unbounded"}}, "infinite bounds"),
        ({"kwargs": {"colour": 1}}, "colour"),
        ({"factory": "builtins.str"}, "EnvBase"),
        ({"observation_keys": ["pixels"]}, "pixels.*twice"),
        ({"descriptor": {"info": ["thrice"]}}, "thrice"),
    ],
)
def test_a_bad_torchrl_task_names_its_cause(settings, message):
    with pytest.raises(InputError, match=message):
        walk(**settings)


def test_a_custom_task_gets_its_settings_and_kwargs():
    task = task_of("custom", factory="tests.tasks.own_tasks:Slide", kwargs={"speed": 2}, episode_length=3)
    assert play(task, torch.ones(task.episode_length, 1, 2))["fitness"] == 2 + 4 + 6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"factory": "tests.tasks.own_tasks.Walk"}, "not a subclass"),
        ({"factory": "tests.tasks.own_tasks.Slide", "kwargs": {"sped": 2}}, "sped"),
        ({"factory": "lit_qd.Task", "episode_length": 3}, "does not set state_size"),
    ],
)
def test_a_bad_custom_task_names_its_cause(settings, message):
    with pytest.raises(InputError, match=message):
        task_of("custom", **settings)
