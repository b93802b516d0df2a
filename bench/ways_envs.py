"""Small Gymnasium environments that can be solved in several ways. Each names its way in `info["way"]`."""

import math

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete


def box(size, bound=np.inf):
    return Box(-bound, bound, (size,), np.float32)


class Plane(gym.Env):
    """A point that starts at the origin."""

    observed, acted = 2, 2
    speed, reach = 0.25, 4.0

    def __init__(self):
        self.observation_space, self.action_space = box(self.observed), box(self.acted, 1.0)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0j
        self.begin()
        return self.observation(), {}

    def begin(self):
        pass

    def rest(self):
        return ()

    def observation(self):
        return np.array([self.place.real, self.place.imag, *self.rest()], np.float32)

    def move(self, action):
        there, reach = self.place + self.speed * complex(*action[:2].tolist()), self.reach
        self.place = complex(min(reach, max(-reach, there.real)), min(reach, max(-reach, there.imag)))

    def outcome(self, reward, over, way=None):
        return self.observation(), float(reward), bool(over), False, {"way": way}


class Goals(Plane):
    """Four goals that pay the same, at unequal distances. Nothing else pays."""

    goals = (1.2 + 0j, 2j, -2.3 - 0.5j, 0.7 - 2.7j)

    def step(self, action):
        self.move(action)
        reached = [f"goal {n}" for n, goal in enumerate(self.goals) if abs(self.place - goal) < 0.6]
        return self.outcome(bool(reached), reached, *reached)


class Looks(Plane):
    """Three pads to stay on. Four of the six actions only change a colour, which is far easier to differ in."""

    observed = acted = 6
    pads = (1.5 + 0.3j, -0.9 + 1.5j, -0.8 - 1.7j)

    def begin(self):
        self.colour = np.zeros(4)

    def rest(self):
        return self.colour

    def step(self, action):
        self.move(action)
        self.colour += 0.5 * (action[2:] - self.colour)
        gap, pad = min((abs(self.place - pad), n) for n, pad in enumerate(self.pads))
        return self.outcome(math.exp(-max(0, gap - 0.3)), False, gap < 0.6 and f"pad {pad}")


class Orders(Plane):
    """Three pads to visit, in any of six orders."""

    observed, reach = 5, 2.0
    pads = (1 + 0.1j, -0.6 + 0.9j, -0.5 - 1j)

    def begin(self):
        self.visits = []

    def rest(self):
        return [n in self.visits for n in range(3)]

    def step(self, action):
        self.move(action)
        new = [n for n, pad in enumerate(self.pads) if n not in self.visits and abs(self.place - pad) < 0.5]
        self.visits += new
        done = len(self.visits) == 3
        return self.outcome(len(new), done, done and str(self.visits))


class Loop(Plane):
    """A lap of a ring, clockwise or not: the same places in another order. Lengths are in millimetres."""

    speed, reach = 300.0, 2000.0

    def begin(self):
        self.place, self.turned = complex(1000, 0) + complex(*self.np_random.normal(0, 50, 2)), 0.0

    def step(self, action):
        before, most = self.place, abs(self.turned)
        self.move(action)
        if abs(self.place) < 400:
            self.place = before
        self.turned += np.angle(self.place / before)
        done = abs(self.turned) > 2 * math.pi
        way = "left" if self.turned > 0 else "right"
        return self.outcome(100 * (min(abs(self.turned), 2 * math.pi) - most), done, done and way)


class Docks(Plane):
    """A puck with momentum, and four docks. Three observations are noise, and two actions only turn a lamp."""

    observed, acted = 9, 4
    docks = (2 + 1.2j, -1 + 2j, -2.4 - 0.4j, 0.5 - 2.6j)

    def begin(self):
        self.velocity, self.lamp = 0j, np.zeros(2)
        self.place = complex(*self.np_random.uniform(-0.1, 0.1, 2))

    def rest(self):
        return [self.velocity.real, self.velocity.imag, *self.lamp, *self.np_random.normal(size=3)]

    def nearest(self):
        return min((abs(self.place - dock), n) for n, dock in enumerate(self.docks))

    def step(self, action):
        before = self.nearest()[0]
        self.velocity = 0.8 * self.velocity + 0.06 * complex(*action[:2].tolist())
        self.place += self.velocity
        self.lamp += 0.2 * action[2:]
        gap, dock = self.nearest()
        docked = gap < 0.4
        return self.outcome(before - gap + 10 * docked - 0.02, docked, docked and f"dock {dock}")


class Doors(gym.Env):
    """A grid with three doors in a wall, and discrete moves. The reward depends on the column alone."""

    doors = (1, 4, 8)
    moves = ((1, 0), (0, 1), (0, -1), (-1, 0))

    def __init__(self):
        self.observation_space, self.action_space = box(2), Discrete(4)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.y, self.door = 0, 4, None
        return np.array([self.x, self.y], np.float32), {}

    def step(self, action):
        right, up = self.moves[action]
        x, y = max(0, self.x + right), min(9, max(0, self.y + up))
        if x != 4 or y in self.doors:
            self.x, self.y = x, y
        if self.x == 4:
            self.door = f"door {self.y}"
        out = self.x == 7
        return np.array([self.x, self.y], np.float32), float(out), out, False, {"way": self.door if out else None}


class TwoRoutes(gym.Wrapper):
    """Gymnasium-Robotics' PointMaze round one block. The southern route is two cells longer than the northern."""

    maze = (
        (1, 1, 1, 1, 1),
        (1, 0, 0, 0, 1),
        (1, "r", 1, "g", 1),
        (1, 0, 1, 0, 1),
        (1, 0, 0, 0, 1),
        (1, 1, 1, 1, 1),
    )

    def __init__(self):
        import gymnasium_robotics

        gym.register_envs(gymnasium_robotics)
        cells = [list(row) for row in self.maze]
        super().__init__(gym.make("PointMaze_UMaze-v3", maze_map=cells, continuing_task=False).unwrapped)

    def reset(self, **options):
        self.side = None
        return self.env.reset(**options)

    def step(self, action):
        """An action lasts 0.05 s, or five of the maze's own steps."""
        for _ in range(5):
            observation, reward, over, cut, _ = self.env.step(action)
            x, y = observation["achieved_goal"]
            if abs(x) < 0.5:
                self.side = "north" if y > 0 else "south"
            if over:
                break
        return observation, reward, over, cut, {"way": self.side if over else None}
