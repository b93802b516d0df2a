"""What a few trials in a changed task say of every policy's return there: Gaussian processes over the policies."""

from typing import NamedTuple

import numpy as np

from lit_qd.qd.likeness import by_actions, by_descriptor
from lit_qd.runs.policies import Policies

ANYWHERE = 100.0


class Change(NamedTuple):
    """A belief about what has happened. Spreads are standard deviations, as shares of the returns' range."""

    chance: float
    floor: float
    """The spread of where the worst returns now lie, round where they did."""
    kept: tuple[float, float]
    """The mean and spread of the share of their old returns that policies keep."""
    by_actions: tuple[float, float]
    """The spread of what policies that act alike have in common, and how far that reaches."""
    by_descriptor: tuple[float, float]
    own: float
    """The spread of what a policy shares with no other."""
    for_the_worst: float
    """The share of those spreads that the worst policies have, where the best have all."""


CHANGES = (
    Change(0.8, 0.15, (0.5, 0.25), by_actions=(0.25, 0.7), by_descriptor=(0.2, 0.7), own=0.1, for_the_worst=0.4),
    Change(0.05, ANYWHERE, (0.5, 0.2), by_actions=(0.25, 0.7), by_descriptor=(0.2, 0.7), own=0.1, for_the_worst=0.4),
    Change(0.15, ANYWHERE, (0.0, 0.3), by_actions=(0.05, 0.7), by_descriptor=(0.5, 2.0), own=0.03, for_the_worst=1.0),
)
"""Damage, which costs policies much or little by how they act; the same with all returns moved; and a new aim, which
pays by where they go."""
RANGES = 2.0 ** np.arange(-12, 12.5, 0.5)
"""What the returns' range may have become, as multiples of the old one."""
RANGE_DOUBT = 0.3
FLOOR = 0.05
"""The quantile of the old returns that counts as nothing gained. The very worst may be far below the rest."""
LEAST_NOISE, UNKNOWN_NOISE = 0.01, 0.1


class Forecast(NamedTuple):
    """Under one `Change`. Returns are in the task's units, less a constant."""

    chance: float
    mean: np.ndarray  # [policies]
    std: np.ndarray


class ReturnModel:
    """A new return is a floor, plus a share of the old one, plus terms that like policies have in common.

    The floor and the range are inferred from the trials, so no constant depends on the task's units.
    """

    def __init__(self, policies: Policies, noisy: bool) -> None:
        self.coordinates = by_actions(policies), by_descriptor(policies)
        old = policies.fitness.double().numpy()
        known = old[np.isfinite(old)] if policies.has_best else np.zeros(1)
        self.floor = floor = float(np.quantile(known, FLOOR))
        self.range = float(known.max() - floor)
        self.merit = np.nan_to_num((old - floor) / (self.range or 1), nan=0, posinf=0).clip(min=0)
        """`[policies]`: the old returns, from 0 to 1."""
        variance = policies.fitness_std.double().numpy() ** 2
        measured = np.isfinite(variance) & (policies.header.basis != "exact")
        self.noise: np.ndarray | None = None if noisy else np.zeros(len(old))
        """Each policy's variance between episodes, if that is known."""
        if noisy and measured.any():
            # A label rests on few episodes, so each is drawn toward the others'.
            usual = variance[measured].mean()
            self.noise = (np.where(measured, variance, usual) + usual) / 2
        self._covariances: dict[int, np.ndarray] = {}

    def forecasts(self, tried: list[int], returns: np.ndarray) -> list[Forecast]:
        """After an episode of each policy in `tried`. A failed one counts as the worst."""
        finite = returns[np.isfinite(returns)] if np.isfinite(returns).any() else np.zeros(1)
        old_range = self.range or float(np.ptp(finite)) or 1.0
        returns = np.where(np.isfinite(returns), returns, finite.min() - old_range / 2)
        covariances = np.stack([self._covariance(index) for index in tried], axis=1)  # [changes, trials, policies]
        fits = [
            self._fit(change, covariance, tried, returns, old_range)
            for change, covariance in zip(CHANGES, covariances, strict=True)
        ]
        evidence = np.array([log_evidence for log_evidence, *_ in fits])
        chances = np.exp(evidence - evidence.max())
        return [Forecast(chance, *fit[1:]) for chance, fit in zip(chances / chances.sum(), fits, strict=True)]

    def _fit(
        self, change: Change, covariance: np.ndarray, tried: list[int], returns: np.ndarray, old_range: float
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The log evidence for `change`, and each policy's mean and standard deviation, at the likeliest range."""
        prior, ranges = change.kept[0] * self.merit, old_range * RANGES[:, None]
        episode = np.full((len(RANGES), len(tried)), UNKNOWN_NOISE**2)
        noise = LEAST_NOISE**2 + (episode if self.noise is None else self.noise[tried] / ranges**2)
        gram = covariance[:, tried] + noise[:, None] * np.eye(len(tried))  # [ranges, trials, trials]
        is_free = change.floor == ANYWHERE
        surprise = (returns - (returns.max() if is_free else self.floor)) / ranges - prior[tried]
        pull = np.linalg.solve(gram, surprise[..., None])[..., 0]
        fit = -(surprise * pull).sum(1) / 2 - np.linalg.slogdet(gram)[1] / 2 - len(tried) * np.log(RANGES)
        # A free floor takes up one trial, and is charged as if it had moved by one old range.
        fit += is_free * np.log(ANYWHERE * RANGES)
        evidence = fit - 2 * np.log1p((np.log(RANGES) / RANGE_DOUBT) ** 2 / 3)  # a prior with heavy tails
        best = int(evidence.argmax())
        explained = np.linalg.inv(np.linalg.cholesky(gram[best])) @ covariance
        variance = self._variance(change) - np.einsum("tp,tp->p", explained, explained)
        return (
            float(np.log(change.chance) + np.logaddexp.reduce(evidence)),
            ranges[best] * (prior + pull[best] @ covariance),
            ranges[best] * np.sqrt(variance.clip(min=1e-10)),
        )

    def _covariance(self, index: int) -> np.ndarray:
        """Of one policy's return with each, `[changes, policies]`."""
        if index not in self._covariances:
            distances, rows = [each.distances(index) for each in self.coordinates], []
            for change in CHANGES:
                terms = zip((change.by_actions, change.by_descriptor), distances, strict=True)
                common = sum(spread**2 * _matern(distance / reach) for (spread, reach), distance in terms)
                common[index] += change.own**2  # type: ignore[index]
                stake, kept = self._stake(change), change.kept[1] * self.merit
                rows.append(change.floor**2 + kept[index] * kept + stake[index] * stake * common)
            self._covariances[index] = np.stack(rows)
        return self._covariances[index]

    def _variance(self, change: Change) -> np.ndarray:
        common = change.by_actions[0] ** 2 + change.by_descriptor[0] ** 2 + change.own**2
        return change.floor**2 + (change.kept[1] * self.merit) ** 2 + self._stake(change) ** 2 * common

    def _stake(self, change: Change) -> np.ndarray:
        return change.for_the_worst + (1 - change.for_the_worst) * self.merit


def _matern(distance: np.ndarray) -> np.ndarray:
    """Of order 5/2."""
    scaled = 5**0.5 * distance
    return (1 + scaled + scaled**2 / 3) * np.exp(-scaled)
