"""Emitters and algorithms as users write them."""

from collections import deque

import numpy as np
import torch

import lit_qd
from lit_qd.algorithms.ddm import Ddm


class Drifting(lit_qd.Emitter):
    """Keeps every kind of state, and matches its results with what it drew in `ask`."""

    class Settings(lit_qd.Settings):
        sigma: float = 0.1

    def __init__(self, search, settings):
        super().__init__(search, settings)
        self.drift = torch.zeros(self.archive.parameters_each)
        self.actor, self.own_settings = search.actor, settings
        self.history, self.scale = [], np.ones(1)
        self.guess = torch.nn.Linear(1, 1)
        self.optimiser = torch.optim.Adam(self.guess.parameters(), 0.1)

    def ask(self, count):
        parents = self.archive.sample(count).genotype
        self.steps = self.settings.sigma * float(self.scale[0] + np.random.rand()) * torch.randn_like(parents)
        self.made = parents + self.steps + self.drift * self.guess.bias.detach()
        return self.made

    def tell(self, results):
        assert torch.equal(results.genotype, self.made)
        self.drift = 0.9 * self.drift + 0.01 * self.steps[results.added].sum(0)
        self.history.append(int(results.added.sum()))
        self.scale = 0.9 * self.scale + 0.01 * sum(self.history[-3:])
        with torch.enable_grad():
            self.optimiser.zero_grad()
            (self.guess(torch.ones(1)) - self.history[-1]).square().sum().backward()
        self.optimiser.step()
        return {"scale": self.scale[0]}


class Short(lit_qd.Emitter):
    def ask(self, count):
        return self.archive.sample(count - 1).genotype


class Talkative(Drifting):
    def tell(self, results):
        return {"gains": results.improvement}


class Shadowing(lit_qd.Emitter):
    def ask(self, count):
        self.children = self.archive.sample(count).genotype
        return self.children


class Hoarding(Drifting):
    def __init__(self, search, settings):
        super().__init__(search, settings)
        self.queue = deque()


class Hotter(Ddm):
    class Settings(Ddm.Settings):
        gain: float = 2.0

    def bonus(self, slope, beta):
        self.calls = getattr(self, "calls", 0) + 1
        return super().bonus(slope, (beta * self.settings.gain / self.calls).clamp(max=1))
