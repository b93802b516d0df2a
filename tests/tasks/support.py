"""Building tasks and playing them, for these tests."""

import torch
from pydantic import TypeAdapter

from lit_qd.collection.episodes import summarise
from lit_qd.collection.rollout import Rollout
from lit_qd.networks.actor import Actor
from lit_qd.networks.stacked import StackedMLP
from lit_qd.settings.tasks import AnyTask
from lit_qd.tasks import make_task, make_unprobed

SETTINGS = TypeAdapter(AnyTask)


def task_of(name, **settings):
    return make_task(SETTINGS.validate_python({"name": name, **settings}))


def unprobed(name, **settings):
    return make_unprobed(SETTINGS.validate_python({"name": name, **settings}))


def player(task):
    return Rollout(task, Actor(StackedMLP((task.observation_size, 8, task.actions.size)), task.actions.discrete))


def random_actions(task, steps, count, seed=0):
    """`[steps, count, actions]`."""
    noise = torch.rand(steps, count, task.actions.size, generator=torch.Generator().manual_seed(seed))
    return torch.eye(task.actions.size)[noise.argmax(-1)] if task.actions.discrete else 2 * noise - 1


def states_of(task, actions, start=None):
    """`[steps, count, actions]` -> `[steps + 1, count, state_size]`."""
    states = [task.reset(actions.shape[1]) if start is None else start]
    for action in actions:
        states.append(task.transition(states[-1], action))
    return torch.stack(states)


def play(task, actions, start=None):
    """The fields of `Episodes` for `[steps, count, actions]`, each with the leading axis `[count]`."""
    states = states_of(task, actions, start)
    fields = summarise(task, states.transpose(0, 1)[None], actions.transpose(0, 1)[None])
    return {name: value[0] for name, value in fields.items()}
