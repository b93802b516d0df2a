"""Environments whose past matters, and functions of their episodes. Workers import this module: no torch."""

from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces


class Cue(gymnasium.Env):
    """Shows -1 or 1 once, at step `shown`. The last action, `delay` steps later, should have its sign.

    The observation is the cue, whether it is time to answer, and `distractors` numbers of noise.
    """

    metadata: ClassVar = {"render_modes": ["rgb_array"]}

    def __init__(self, delay=20, distractors=0, discrete=False, shown=0, render_mode=None):
        self.last, self.distractors, self.shown, self.render_mode = shown + delay, distractors, shown, render_mode
        self.observation_space = spaces.Box(-np.inf, np.inf, (2 + distractors,))
        self.action_space = spaces.Discrete(2) if discrete else spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.time = self.np_random.choice([-1, 1]), 0
        return self._observe(), {}

    def step(self, action):
        over, answer = self.time == self.last, 1 if np.ravel(action)[0] > 0 else -1
        self.time += 1
        return self._observe(), float(over and answer == self.cue), over, False, {}

    def _observe(self):
        noise = self.np_random.normal(size=self.distractors) if self.distractors else ()
        return np.float32([self.cue * (self.time == self.shown), self.time == self.last, *noise])

    def render(self):
        return np.full((16, 16, 3), self.time, np.uint8)


class Corners(gymnasium.Env):
    """A point that is paid for reaching either end of a line, and says which. `unit` scales what it observes."""

    action_space = spaces.Box(-1, 1, (2,))

    def __init__(self, noise=0.0, unit=1.0, names=("west", "east")):
        self.noise, self.unit, self.names = noise, unit, names
        self.observation_space = spaces.Box(-np.inf, np.inf, (4,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time = self.noise * self.np_random.normal(size=2), 0
        return self._observe(), {}

    def step(self, action):
        self.place, self.time = self.place + action / 10 + self.noise / 5 * self.np_random.normal(size=2), self.time + 1
        arrived = abs(self.place[0]) >= 1
        info = {"place": self.place, "speed": float(np.linalg.norm(action)), "way": None}
        if arrived:
            info["way"] = self.names[int(self.place[0] > 0)]
        return self._observe(), float(arrived), bool(arrived), False, info

    def _observe(self):
        return np.array([*self.place * self.unit, self.time, self.noise * self.np_random.normal()])


class Switches(gymnasium.Env):
    """Pays for each part of its action that equals the observation's."""

    def __init__(self, binary=False):
        self.action_space = spaces.MultiBinary([2, 2]) if binary else spaces.MultiDiscrete([3, 2], start=[-1, 5])
        self.observation_space = spaces.Box(-1, 6, self.action_space.shape)

    def reset(self, *, seed=None, options=None):
        self.action_space.seed(seed)
        return self._observe(), {}

    def step(self, action):
        assert self.action_space.contains(action) and action.dtype == self.action_space.dtype
        reward = float((action == self.wanted).mean())
        return self._observe(), reward, False, False, {}

    def _observe(self):
        self.wanted = self.action_space.sample()
        return self.wanted.astype(np.float32)


class Scaled(gymnasium.RewardWrapper):
    def __init__(self, env, by):
        super().__init__(env)
        self.by = by

    def reward(self, reward):
        return self.by * reward


def make_corners(**kwargs):
    return gymnasium.make("Corners-v0", **kwargs)


def halved(value):
    return value / 2


def furthest(episode):
    return episode.observations[:, 0].max()


def extent(episode):
    return np.ptp(episode.observations[:, :2], axis=0)


def effort(episode):
    return [episode.info["speed"].sum(), episode.info["place"][-1, 1]]


def first_actions(episode):
    return np.resize(episode.actions[0], 2).astype(float)


def raising(episode):
    return episode.observations[0, 1000]


def every_step(episode):
    return episode.observations


def growing(episode):
    return episode.rewards


def nothing(episode):
    pass


def random_number(episode):
    return np.random.normal()


gymnasium.register("Cue-v0", Cue, max_episode_steps=1000)
gymnasium.register("Corners-v0", Corners, max_episode_steps=30)
gymnasium.register("Switches-v0", Switches, max_episode_steps=5)
