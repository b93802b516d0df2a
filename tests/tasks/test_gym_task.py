import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from pydantic import ValidationError
from torch.testing import assert_close

from lit_qd.errors import InputError
from lit_qd.networks.spaces import ObservationPart
from lit_qd.tasks import make_task
from lit_qd.tasks.adapters.adapter import draw_seeds
from tests.tasks.support import SETTINGS, play, random_actions, states_of, task_of

ECHO = "tests.tasks.envs:Echo-v0"


def with_objects(kwargs=None, **settings):
    """A config's kwargs are plain data, and these may be spaces."""
    chosen = SETTINGS.validate_python({"name": "gymnasium", "id": ECHO} | settings)
    return make_task(chosen.model_copy(update={"kwargs": kwargs or {}}))


def echo(descriptor=None, episode_length=None, **kwargs):
    return with_objects(kwargs, descriptor=descriptor, episode_length=episode_length)


def test_episodes_of_different_lengths_equal_the_plain_env():
    task, env = (
        task_of("gymnasium", id="CartPole-v1", descriptor={"observation": [2, 0]}),
        gymnasium.make("CartPole-v1"),
    )
    actions = random_actions(task, 100, 6)
    torch.manual_seed(1)
    episodes = play(task, actions)
    assert len(episodes["length"].unique()) > 2 and episodes["terminated"].all()
    torch.manual_seed(1)
    for row, seed in enumerate(draw_seeds(6).tolist()):
        env.reset(seed=seed)
        steps, terminated = 0, False
        while not terminated:
            observation, _, terminated, _, _ = env.step(int(actions[steps, row].argmax()))
            steps += 1
        assert episodes["fitness"][row] == episodes["length"][row] == steps
        assert episodes["descriptor"][row].tolist() == observation[[2, 0]].tolist()


@pytest.mark.parametrize(
    ("space", "action", "received"),
    [
        (spaces.Box(0, 5, (3,)), [-1, 0, 1], [0, 2.5, 5]),
        (spaces.Box(np.array([0.1, -3]), np.array([0.7, 1]), dtype=np.float64), [1, -0.5], [0.7, -2]),
        (spaces.Box(-2, 2, (2, 2)), [-1, 0, 0.5, 1], [-2, 0, 1, 2]),
        (spaces.Discrete(3, start=-1), [1, 0, 0], [-1]),
    ],
)
def test_actions_arrive_in_the_envs_own_terms(space, action, received):
    task = echo(action_space=space)
    state = task.transition(task.reset(1), torch.tensor([action]).float())
    assert_close(task.observe(state)[0], torch.tensor(received).float())


def test_nested_observations_flatten_as_gymnasium_does_and_in_the_order_of_the_parts():
    inner = spaces.Tuple([spaces.Discrete(3, start=2), spaces.MultiBinary(2)])
    space = spaces.Dict([("z", spaces.Box(-1, 2, (2, 2), np.float64)), ("a", inner)])
    task = with_objects(id="tests.tasks.envs:Sampled-v0", kwargs={"space": space})
    assert task.observations == (
        ObservationPart((2, 2), ("z",)),
        ObservationPart((), ("a", 0), classes=3, start=2),
        ObservationPart((2,), ("a", 1)),
    )
    state = states_of(task, random_actions(task, 1, 5))[-1]
    expected = np.stack([spaces.flatten(space, copy.env.last) for copy in task.local.copies])
    assert_close(task.observe(state), torch.tensor(expected).float())


def test_endings_and_cut_offs_are_told_apart_and_stop_the_stepping():
    task = echo(ends_at=4, cut_at=3)  # The env asserts that it is not stepped after either.
    actions = torch.zeros(4, 2, 2)
    actions[1, 0] = 1
    episodes = play(task, actions)
    assert episodes["length"].tolist() == episodes["fitness"].tolist() == [2, 3]
    assert episodes["terminated"].tolist() == [True, False]


def test_a_longer_episode_length_replaces_the_envs_limit():
    assert echo().episode_length == 4
    assert echo(max_episode_steps=6).episode_length == 6
    assert play(echo(episode_length=9), torch.zeros(9, 1, 2))["length"] == 9


def test_a_nan_action_never_reaches_the_env():
    actions = torch.zeros(3, 2, 2)
    actions[1, 0, 1] = torch.nan
    fitness = play(echo(), actions)["fitness"]
    assert fitness[0].isnan() and fitness[1] == 3


@pytest.mark.parametrize(
    ("descriptor", "expected", "labels"),
    [
        ({"observation": [1]}, [2.5], ["observation[1]", "observation[0]"]),
        ({"info": ["steps"], "reduce": "mean"}, [2.5], ["steps", "observation[0]"]),
        ({"info": ["pair", "steps"]}, [4, -4, 4], ["(pair, steps)[0]", "(pair, steps)[1]"]),
        ({"function": "tests.tasks.envs.doubled"}, [5, 4], ["doubled[0]", "doubled[1]"]),
        (None, [], ["observation[0]", "observation[1]"]),
    ],
)
def test_descriptors(descriptor, expected, labels):
    task = echo(descriptor)
    episodes = play(task, torch.zeros(4, 1, 2))
    assert episodes["descriptor"][0].tolist() == expected
    assert task.descriptor_bounds is None
    assert task.position(episodes["state"]).shape == (1, 5, 2)
    assert list(task.layout().values()) == labels


def test_one_observed_number_still_gives_a_position():
    task = echo(action_space=spaces.Discrete(2))
    assert task.position(task.reset(3)).shape == (3, 2)


def test_imagined_states_are_clipped_to_the_finite_bounds():
    imagined = torch.tensor([-50.0, 50, -50, 2, -1])
    assert echo().constrain(imagined).tolist() == [-10, 50, -50, 1, 0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"id": None}, "task.id is required"),
        ({"id": "CartPol-v1"}, "CartPole"),
        ({"id": "no_such_module:Env-v0"}, "no_such_module"),
        ({"kwargs": {"colour": 1}}, "colour"),
        ({"id": "tests.tasks.envs:Endless-v0"}, "no time limit. Set task.episode_length"),
        ({"kwargs": {"action_space": spaces.Box(0, np.inf, (1,))}}, "infinite bounds.*finite low and high"),
        ({"kwargs": {"action_space": spaces.Tuple([spaces.Discrete(2)])}}, "MultiBinary or a Box"),
        ({"id": "tests.tasks.envs:Sampled-v0", "kwargs": {"space": spaces.Text(3)}}, "do not flatten"),
        ({"descriptor": {"observation": [0, 2]}}, "index 2 is out of range"),
        ({"descriptor": {"info": ["stpes"]}}, "stpes.*'steps', 'pair'"),
        ({"descriptor": {"info": ["pair"], "bounds": [[0, 1]]}}, "has 1 .* has 2"),
        ({"descriptor": {"function": "tests.tasks.envs.absent"}}, "absent"),
    ],
)
def test_bad_input_names_its_cause(settings, message):
    with pytest.raises(InputError, match=message):
        with_objects(**settings)


@pytest.mark.parametrize("descriptor", [{}, {"observation": [0], "info": ["x"]}])
def test_a_descriptor_has_one_source(descriptor):
    with pytest.raises(ValidationError, match="exactly one"):
        echo(descriptor)


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({"id": "FrozenLake-v1", "kwargs": {"map_name": "8x8", "desc": ["SG"]}}, []),
        ({"id": "lit_qd.tasks:lit_qd/PointMaze-v0"}, []),
        ({"id": "mine:Rover-v0", "descriptor": {"function": "mine.fn"}}, ["mine:Rover-v0", "mine.fn"]),
        ({"id": "Ant-v5", "kwargs": {"xml_file": "./mine.xml"}}, ["./mine.xml"]),
        ({"name": "torchrl", "factory": "mine.make"}, ["mine.make"]),
        ({"name": "custom", "factory": "mine.Mine"}, ["mine.Mine"]),
    ],
)
def test_user_code_is_listed(settings, names):
    assert SETTINGS.validate_python({"name": "gymnasium"} | settings).user_code == names
