"""Settings of the archive, and of the algorithms that evaluate batches of small policies."""

from typing import Annotated, Literal

from pydantic import Field

from lit_qd.settings.base import (
    AlgorithmSettings,
    Count,
    ImportPath,
    Natural,
    NonNegative,
    Positive,
    Settings,
    Share,
    Widths,
)

GRID_SIDE = 50


class ArchiveSettings(Settings):
    kind: Literal["auto", "grid", "cvt"] = "auto"
    """`auto` is a grid for one or two descriptor axes, or where `shape` is given, and a CVT otherwise."""
    shape: Widths | None = None
    """Grid cells along each axis; 50 each if left out."""
    cells: Count = 2500
    """Cells of a CVT."""
    replays: Natural = 4
    """Episodes for each elite when a run on a noisy task ends with corrected scores; 0 skips them."""


class SurrogateSettings(Settings):
    hidden: Widths = (128, 128)
    members: Count = 2
    frequencies: Natural = 0
    """Octaves of sine and cosine features of the descriptor's inputs. They sharpen walls."""
    body_frame: bool = True
    """Whether a walker's steps are learned from its own place and heading, on tasks that offer that."""
    loss: Literal["nll", "mse", "l1"] = "l1"
    learning_rate: Positive = 3e-3
    decay: bool = True
    """Whether the rate falls to 0 over each refit."""
    batch_size: Count = 256
    max_steps: Natural = 1000
    patience: Count | None = None
    """A refit stops after this many validation checks in a row without a 1% gain."""
    refit_every: Count = 5
    buffer_size: Count = 1_000_000


class ImaginationSettings(Settings):
    rounds: Count = 10
    add_buffer: Count | None = None
    """Imagination stops once it holds this many policies, and the most promising go on. Default: the batch size."""
    adaptive: bool = True
    """Whether the batch shifts to plain children when imagined ones do no better."""


class CriticSettings(Settings):
    hidden: Widths = (64, 64)
    learning_rate: Positive = 1e-3
    steps: Natural = 300
    """TD3 steps a generation."""
    batch_size: Count = 256
    buffer_size: Count = 1_000_000
    discount: Share = 0.99
    reward_scale: Positive = 1.0
    tau: Share = 0.02
    policy_noise: NonNegative = 0.2
    noise_clip: NonNegative = 0.5
    saturation_cost: NonNegative = 0.0
    child_steps: Natural = 30
    """Adam steps that a gradient child takes up the critic."""
    child_learning_rate: Positive = 1e-3
    child_batch_size: Count = 64


class BatchSettings(AlgorithmSettings):
    hidden: Widths = (64, 64)
    batch_size: Count = 512
    """Policies evaluated a generation, over all ranks."""

    def require_fit(self, learner: str | None, ranks: int) -> None:
        if learner is not None:
            raise ValueError(f"algorithm={self.name} takes no learner")
        if self.batch_size % ranks:
            raise ValueError(f"algorithm.batch_size should be a multiple of {ranks}, to be shared among ranks")


class MapElitesFamily(BatchSettings):
    iso_sigma: NonNegative = 0.01
    line_sigma: NonNegative = 0.1
    variation: ImportPath | None = None
    """A function `(parents, partners) -> children` to use in place of iso+line."""

    @property
    def user_code(self) -> list[str]:
        return [self.variation] if self.variation else []


class WithCritic(MapElitesFamily):
    critic: CriticSettings = Field(default_factory=CriticSettings)

    def action_mismatch(self, discrete: bool) -> str | None:
        if not discrete:
            return None
        return (
            f"the critic of algorithm={self.name} needs continuous actions, "
            "but the task's are discrete: use da_qd or map_elites"
        )


class WithSurrogate(MapElitesFamily):
    surrogate: SurrogateSettings = Field(default_factory=SurrogateSettings)
    imagination: ImaginationSettings = Field(default_factory=ImaginationSettings)


class MapElitesSettings(MapElitesFamily):
    name: Literal["map_elites"] = "map_elites"


class PgaMeSettings(WithCritic):
    name: Literal["pga_me"] = "pga_me"
    p_mutation: Share = 0.5
    """The share of a batch made by iso+line; the rest are gradient children."""


class DaQdSettings(WithSurrogate):
    name: Literal["da_qd"] = "da_qd"


class GdaQdSettings(WithSurrogate, WithCritic):
    name: Literal["gda_qd"] = "gda_qd"
    p_model: Share = 0.9
    """The share of a batch that skips the gradient."""


class EsFamily(BatchSettings):
    batch_size: Annotated[Count, Field(multiple_of=2)] = 512
    sigma: Positive = 0.02
    learning_rate: Positive = 0.01

    def require_fit(self, learner: str | None, ranks: int) -> None:
        super().require_fit(learner, 2 * ranks)  # samples come in mirrored pairs


class EsSettings(EsFamily):
    name: Literal["es"] = "es"


class NoveltyEsFamily(EsFamily):
    agents: Count = 5
    neighbours: Count = 10


class NsEsSettings(NoveltyEsFamily):
    name: Literal["ns_es"] = "ns_es"


class NsrEsSettings(NoveltyEsFamily):
    name: Literal["nsr_es"] = "nsr_es"


class NsraEsSettings(NoveltyEsFamily):
    name: Literal["nsra_es"] = "nsra_es"
    patience: Count = 50
    weight_step: Share = 0.05
