"""What the probe accepts, makes right and refuses."""

import warnings
from itertools import count
from typing import ClassVar

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces, wrappers
from hypothesis import given
from hypothesis import strategies as st

import lit_qd
from lit_qd.errors import InputError, RunError
from lit_qd.networks.label import Label
from lit_qd.networks.policy import Policy
from lit_qd.networks.spaces import ObservationPart
from lit_qd.networks.stacked import StackedMLP
from lit_qd.settings.tasks import TaskSettings
from lit_qd.tasks import make_task, open_task
from lit_qd.tasks.adapters.flatten import ActionDecoder
from tests.helpers import TINY, fit, train
from tests.tasks.envs import Dot
from tests.tasks.own_tasks import Slide
from tests.tasks.support import SETTINGS, play, player, task_of

NUMBERS = count()


def gym_task(make, limit=10, **settings):
    name = f"Probed{next(NUMBERS)}-v0"
    gymnasium.register(name, make, max_episode_steps=limit)
    return task_of("gymnasium", id=name, **settings)


def changed(step=None, reset=None, **attributes):
    """A Dot whose results pass through these functions."""

    class Changed(Dot):
        def reset(self, **options):
            result = super().reset(**options)
            return reset(self, *result) if reset else result

        def step(self, action):
            result = super().step(action)
            return step(self, *result) if step else result

    return type("Changed", (Changed,), attributes)


class Wearing(Dot):
    wear = 0

    def step(self, action):
        self.wear += 0.01
        return super().step(action * (1 - self.wear))


class PaidForRecords(Dot):
    record = -np.inf

    def step(self, action):
        observation, total, *rest = super().step(action)
        bonus = self.steps == 10 and total > self.record
        self.record = total if bonus else self.record
        return observation, float(bonus), *rest


class OneSimulator(Dot):
    world: ClassVar = {}
    place = property(lambda self: self.world["place"], lambda self, place: self.world.update(place=place))


class OneClock(Dot):
    def reset(self, **options):
        OneClock.time = 0
        return super().reset(**options)

    def step(self, action):
        OneClock.time += 1
        return super().step(action / OneClock.time)


class OldReset(Dot):
    def reset(self):
        return super().reset()[0]


class Spaceless(gymnasium.Env):
    action_space = spaces.Discrete(2)


BUILT = Dot(in_step="entropy")
REFUSED = {
    "wear": (Wearing, "between episodes"),
    "a record": (PaidForRecords, "between episodes"),
    "observation statistics": (lambda: wrappers.NormalizeObservation(Dot(in_step="entropy")), "NormalizeObservation"),
    "reward statistics": (lambda: wrappers.NormalizeReward(Dot()), "NormalizeReward"),
    "one simulator": (OneSimulator, "share state"),
    "one clock": (OneClock, "share state"),
    "one object": (lambda: BUILT, "the same object"),
    "huge bounds": (changed(action_space=spaces.Box(-3e38, 3e38, (2,))), "as large as 3e\\+38"),
    "narrow bounds": (changed(action_space=spaces.Box(1e8, 1e8 + 1, (2,), np.float64)), "Centre"),
    "no space": (Spaceless, "no observation_space"),
    "old reset": (OldReset, "old Gym API"),
    "no info": (changed(reset=lambda env, place, info: place), "old Gym API"),
    "old step": (changed(lambda env, *result: result[:4]), "gave 4 values"),
    "vector reward": (changed(lambda env, place, _, *rest: (place, place, *rest)), "one number a step"),
    "no reward": (changed(lambda env, place, _, *rest: (place, None, *rest)), "reward is None"),
    "shape": (changed(reset=lambda env, place, info: (place[None], info)), r"\(1, 2\).*\(2,\)"),
    "late shape": (changed(lambda env, place, *rest: (place[: 1 + (env.steps < 5)], *rest)), r"\(1,\).*\(2,\)"),
    "outside": (
        changed(lambda env, _, *rest: (env.steps, *rest), lambda *_: (0, {}), observation_space=spaces.Discrete(5)),
        "= 5, outside",
    ),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_what_cannot_be_made_right_is_refused_with_its_cause(fault):
    make, cause = REFUSED[fault]
    with pytest.raises(InputError, match=cause):
        gym_task(make)


def test_an_env_that_exits_has_failed():
    with pytest.raises(RunError, match="SystemExit"):
        gym_task(changed(lambda env, *result: result if env.steps < 5 else exit()))


def test_a_close_that_raises_is_a_warning():
    with pytest.warns(UserWarning, match="close.. raised ZeroDivisionError"):
        gym_task(changed(close=lambda env: 1 / 0)).close()


def frozen(env):
    env.update_running_mean = False
    return env


@pytest.mark.parametrize(
    ("make", "noisy"),
    [
        (Dot, False),
        (lambda: Dot(in_step="entropy"), True),
        (lambda: Dot(in_build="entropy"), True),
        (changed(lambda env, place, *rest: (place * (np.nan if np.random.rand() < 0.1 else 1), *rest)), True),
        (changed(lambda env, place, *rest: (place + 0 * np.random.rand(), *rest)), False),
        (lambda: frozen(wrappers.NormalizeObservation(Dot())), False),
        (
            lambda: wrappers.FrameStackObservation(wrappers.TimeAwareObservation(wrappers.TimeLimit(Dot(), 10)), 2),
            False,
        ),
        (lambda: wrappers.RecordEpisodeStatistics(wrappers.DelayObservation(Dot(), 2)), False),
        (lambda: wrappers.StickyAction(wrappers.RescaleAction(Dot(), -2, 2), 0.5), True),
    ],
)
def test_good_envs_pass_and_their_noise_is_measured(make, noisy):
    assert gym_task(make).noisy == noisy


@pytest.mark.parametrize(
    ("name", "kwargs", "noisy"),
    [
        ("FrozenLake-v1", {"is_slippery": False}, False),
        ("FrozenLake-v1", {}, True),
        ("Hopper-v5", {"reset_noise_scale": 0}, False),
        ("Hopper-v5", {}, True),
    ],
)
def test_stock_envs_pass(name, kwargs, noisy):
    task = task_of("gymnasium", id=name, kwargs=kwargs)
    assert task.noisy == noisy and not task.findings


@pytest.mark.parametrize(("wanted", "played"), [(9, 9), (3, 3), (None, 4)])
def test_episode_length_replaces_an_inner_time_limit(wanted, played):
    task = gym_task(lambda: wrappers.TimeLimit(Dot(), 4), episode_length=wanted)
    assert play(task, torch.zeros(task.episode_length, 1, 2))["length"] == played


def test_a_limit_that_cannot_be_raised_is_remarked_on():
    with pytest.warns(UserWarning, match="after 4 steps, so task.episode_length=9"):
        gym_task(changed(lambda env, *result: (*result[:3], env.steps == 4, {})), episode_length=9)


def at_the_end(early):
    def step(env, place, reward, *_):
        over = place[0] > 0.25
        return place, reward, over, False, {"place": place} if over or env.steps == 10 else early

    return changed(step)


@pytest.mark.parametrize("early", [{}, {"place": None}, {"place": np.nan}, {"place": [np.nan, np.nan]}])
def test_a_final_descriptor_may_come_only_at_the_end(early):
    task = gym_task(at_the_end(early), descriptor={"info": ["place"]})
    episodes = play(task, torch.tensor([[1.0, 0], [0, -1]]).expand(10, -1, -1))
    assert episodes["length"].tolist() == [3, 10] and episodes["fitness"].isfinite().all()
    torch.testing.assert_close(episodes["descriptor"], torch.tensor([[0.3, 0], [0, -1]]))


@pytest.mark.parametrize("settings", [{"descriptor": {"info": ["place"], "reduce": "mean"}}, {"episode_length": 9}])
def test_a_descriptor_that_is_missing_when_needed_is_refused(settings):
    with pytest.raises(InputError, match="must be given"):
        gym_task(at_the_end({}), **{"descriptor": {"info": ["place"]}} | settings)


def test_a_flat_reward_is_remarked_on_only_if_it_stays_so():
    def sparse(goal):
        task = gym_task(changed(lambda env, place, _, *rest: (place, float(place[0] > goal), *rest)))
        rollout = player(task)
        weights = torch.zeros(2, rollout.actor.mlp.parameter_count)
        weights[0, -2] = 9
        rollout(weights)
        task.flat_returns.remark()

    with pytest.warns(UserWarning, match="never varied"):
        sparse(2)
    with warnings.catch_warnings(action="error"):
        sparse(0.95)


@given(st.floats(-1e3, 1e3), st.floats(0.1, 1e6), st.floats(-30, 30))
def test_a_saved_policy_gives_the_very_action_that_training_gave(low, width, output):
    space = spaces.Box(low, low + width, (1,), np.float64)
    decode, output = ActionDecoder(space), torch.tensor([output])
    genotype = torch.cat([torch.zeros(1), output])
    policy = Policy(StackedMLP((1, 1)), genotype, (ObservationPart((1,)),), decode.actions, Label())
    action = policy(np.zeros(1)).numpy()
    assert action == decode(output.tanh().numpy()[None])[0] and space.contains(action)


def slide(**methods):
    return type("Mine", (Slide,), methods)(TaskSettings(name="mine"))


def counted(task, count, where=None):
    task.resets = getattr(task, "resets", 0) + 1
    return torch.full((count, 2), float(task.resets))


@pytest.mark.parametrize(
    ("methods", "cause"),
    [
        ({"reward": lambda task, state, action, after: after}, "reward gave"),
        ({"reward": lambda task, state, action, after: after[:, 0]}, "reward gave"),
        ({"observe": lambda task, state: state[..., :1]}, "observe gave"),
        ({"reset": lambda task, count, where=None: torch.zeros(count, 2).double()}, "reset gave torch.float64"),
        ({"transition": lambda task, state, action: state.add_(action)}, "in place"),
        ({"transition": lambda task, state, action: state + action - action.mean(0)}, "share state"),
        ({"reset": counted}, "between episodes"),
    ],
)
def test_a_broken_task_object_is_refused(methods, cause):
    with pytest.raises(InputError, match=cause):
        open_task(SETTINGS.validate_python({"name": "point_maze"}), slide(**methods))


def test_a_run_records_the_task_object_that_it_was_given(tmp_path):
    def mine():
        return slide(descriptor_bounds=((-9.0, 9.0),) * 2, describe=lambda task, state: state)

    fit(*TINY["map_elites"], "budget.iterations=1", out=tmp_path / "run", task=mine())
    recorded = lit_qd.configure(tmp_path / "run" / "config.yaml").task
    assert (recorded.name, recorded.episode_length) == ("python", 10) and recorded.offset != 2.3431
    for rebuild in (lambda: make_task(recorded), lambda: lit_qd.resume(tmp_path / "run", trust=True)):
        with pytest.raises(InputError, match="Mine object given from Python"):
            rebuild()
    assert train(lit_qd.resume(tmp_path / "run", "budget.iterations=2", task=mine())).counters.iteration == 2


def test_a_gymnasium_env_is_not_a_task_object():
    with pytest.raises(InputError, match="a function that makes a new one"):
        fit(*TINY["map_elites"], "budget.iterations=1", task=Dot())
