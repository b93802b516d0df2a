"""What is known of how a policy does."""

import math
from typing import NamedTuple


class Label(NamedTuple):
    """Means over `episodes` episodes. A spread is the standard deviation of one episode; NaN if it is unknown."""

    fitness: float = math.nan
    descriptor: tuple[float, ...] = ()
    fitness_std: float = math.nan
    descriptor_std: tuple[float, ...] = ()
    episodes: int = 0
