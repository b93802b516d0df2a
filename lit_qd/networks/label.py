"""What is known of how a policy does."""

import math
from typing import Literal, NamedTuple

Basis = Literal["exact", "fresh", "provisional", "training"]
"""`exact`: every episode of the policy is the same. `fresh`: means over episodes that did not choose it.
`provisional`: the task is noisy, and the policy was not labelled. `training`: from a file that does not say."""


class Label(NamedTuple):
    """Means over `episodes` episodes. A spread is the standard deviation of one episode; NaN if it is unknown."""

    fitness: float = math.nan
    descriptor: tuple[float, ...] = ()
    fitness_std: float = math.nan
    descriptor_std: tuple[float, ...] = ()
    episodes: int = 0
    basis: Basis = "exact"

    @property
    def evidence(self) -> str:
        """What a reader should know beside the figures. Nothing, for exact ones."""
        if self.basis == "exact":
            return ""
        if self.basis == "fresh":
            return f"means of {self.episodes} fresh episodes; ± is one episode's standard deviation"
        count = {0: "its last evaluation", 1: "one episode"}.get(self.episodes, f"{self.episodes} episodes")
        return f"from {count} in training, which may have been lucky"

    @property
    def fitness_text(self) -> str:
        return self._text(self.fitness, self.fitness_std)

    @property
    def descriptor_text(self) -> str:
        return ", ".join(map(self._text, self.descriptor, self.descriptor_std, strict=True))

    def _text(self, mean: float, std: float) -> str:
        text = f"{mean:,.0f}" if abs(mean) >= 1000 else f"{mean:.4g}"
        if self.basis != "fresh" or math.isnan(std):
            return text
        return f"{text} ± {std:,.0f}" if std >= 10 else f"{text} ± {std:.2g}"

    def __str__(self) -> str:
        descriptor = f", descriptor [{self.descriptor_text}]" * bool(self.descriptor)
        return f"fitness {self.fitness_text}{descriptor}" + f" ({self.evidence})" * bool(self.evidence)
