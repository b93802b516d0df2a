"""The command line in this process, and environments as users write them."""

import gymnasium
import numpy as np
from gymnasium import spaces

from lit_qd.cli.main import main


def cli(*words):
    """The exit status."""
    try:
        return main([str(word) for word in words])
    except SystemExit as stop:
        return stop.code


class Cart(gymnasium.Env):
    """Float64 and Dict observations, actions that are Discrete or far from [-1, 1], and an early ending."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    observation_space = spaces.Dict(
        body=spaces.Tuple([spaces.Box(0, 1000, (2,), np.float64), spaces.Box(-1, 1, (1, 2))]),
        gear=spaces.Discrete(3, start=1),
    )

    def __init__(self, discrete=False, render_mode=None):
        self.render_mode = render_mode
        self.action_space = spaces.Discrete(3, start=1) if discrete else spaces.Box(0, 5, (2,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.steps = np.array([10.0, 20.0]), 0
        return self._observe(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.position, self.steps = self.position + action, self.steps + 1
        info = {"x": self.position[0], "y": self.position[1]}
        return self._observe(), float(np.sum(action)), bool(self.position[0] > 16), False, info

    def _observe(self):
        return {"gear": 1 + self.steps % 3, "body": (self.position, np.float32([np.sin(self.position)]))}

    def render(self):
        return np.full((21, 33, 3), 30 * self.steps, np.uint8)


gymnasium.register("Cart-v0", Cart, max_episode_steps=8)
gymnasium.register("EndlessCart-v0", Cart)
CART = ("task=gymnasium", "task.id=tests.reports.support:Cart-v0", "task.descriptor.info=[x, y]")
CART_BOUNDS = "task.descriptor.bounds=[[10, 25], [20, 60]]"
SMALL_ELITES = ("algorithm=map_elites", "algorithm.hidden=[8]", "algorithm.batch_size=8")


def play(env, act):
    """One episode's return, last info and whether it truly ended."""
    (observation, _), total, terminated, truncated = env.reset(), 0.0, False, False
    while not (terminated or truncated):
        observation, reward, terminated, truncated, info = env.step(act(observation))
        total += reward
    return total, info, terminated
