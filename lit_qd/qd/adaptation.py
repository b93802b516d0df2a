"""Finds which of a run's policies works after a change, in a few episodes.

It follows Cully, Clune, Tarapore and Mouret, "Robots that can adapt like animals" (2015).
"""

import math
import operator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from lit_qd.errors import InputError
from lit_qd.qd.return_model import Forecast, ReturnModel
from lit_qd.runs.policies import Policies

TRIALS = 12
OPTIMISM = 2.0
"""How much wider than the model's own spreads the search takes them to be."""


class Trial(NamedTuple):
    member: int
    fitness: float


class Adaptation:
    """`ask` names a policy, the caller plays one episode of it anywhere, and `tell` takes its return."""

    def __init__(self, policies: Policies, trials: int | None = None, noisy: bool | None = None) -> None:
        """`trials`: the most, by default 12, or one for each member of a larger population.

        `noisy`: whether a policy's episodes differ, so that a second may be worth a trial. Default: as in training.
        """
        if not isinstance(policies, Policies):
            raise InputError(f"Adaptation takes a run's policies, as lit_qd.load gives them; not {policies!r:.80}.")
        if not len(policies):
            raise InputError("This run has no policies.")
        if trials is not None and trials < 1:
            raise InputError(f"trials should be 1 or more, not {trials}.")
        self.policies = policies
        self._tries_each = policies.header.kind == "members"
        self.most_trials = trials or max(TRIALS, len(policies) * self._tries_each)
        self.noisy = policies.header.basis != "exact" if noisy is None else noisy
        self.trials: list[Trial] = []
        self._model = ReturnModel(policies, self.noisy)
        self._forecasts: list[Forecast] = []

    @property
    def done(self) -> bool:
        """Whether the trials are spent, or nothing is left to try. Asking and telling may go on all the same."""
        return len(self.trials) >= self.most_trials or not (self.noisy or self._untried().any())

    def ask(self) -> int:
        """The index of the policy to play next. It stays the same until the next `tell`."""
        if not self.trials:
            return self.policies.best_index() if self.policies.has_best else 0
        untried, best = self._untried(), self._leader()
        worth = sum(each.chance * _expected_gain(each, best) for each in self._forecasts)
        if self.noisy and not (self._tries_each and untried.any()):
            return int(np.argmax(np.where(self._only_failed(), -np.inf, worth)))
        return int(np.argmax(np.where(untried, worth, -np.inf))) if untried.any() else best

    def tell(self, member: int, fitness: Any) -> None:
        """One episode's return, for any policy. NaN stands for an episode that failed."""
        try:
            trial = Trial(range(len(self.policies))[operator.index(member)], float(fitness))
        except TypeError, ValueError, IndexError, RuntimeError:
            raise InputError(
                f"tell takes a policy's index, below {len(self.policies)}, and one episode's return; "
                f"not {member!r:.40} and {fitness!r:.40}."
            ) from None
        self.trials.append(trial)
        members, returns = zip(*self.trials, strict=True)
        self._forecasts = self._model.forecasts(list(members), np.array(returns))

    def best_index(self) -> int:
        """Of the policies tried, the one to use. With noise, that weighs each trial against those of its like."""
        if not any(math.isfinite(trial.fitness) for trial in self.trials):
            raise InputError("No trial has given a finite return yet.")
        return self._leader()

    def _leader(self) -> int:
        trials = [trial for trial in self.trials if math.isfinite(trial.fitness)] or self.trials
        if not self.noisy:
            return max(trials, key=lambda trial: trial.fitness).member
        members = [trial.member for trial in trials]
        return members[int(np.argmax(sum(each.chance * each.mean[members] for each in self._forecasts)))]

    def _untried(self) -> np.ndarray:
        untried = np.ones(len(self.policies), bool)
        untried[[trial.member for trial in self.trials]] = False
        return untried

    def _only_failed(self) -> np.ndarray:
        failed = ~self._untried()
        failed[[trial.member for trial in self.trials if math.isfinite(trial.fitness)]] = False
        return failed


def _expected_gain(forecast: Forecast, best: int) -> np.ndarray:
    """`[policies]`: by how much each may be expected to beat the policy `best`, counting a loss as 0."""
    std = OPTIMISM * forecast.std
    lead = (forecast.mean - forecast.mean[best]) / std
    return std * (lead * ndtr(lead) + np.exp(-(lead**2) / 2) / math.sqrt(2 * math.pi))
