"""Settings of the archive, and of the algorithms that evaluate batches of small policies."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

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
from lit_qd.settings.kwargs import Kwargs
from lit_qd.settings.learners import Td3Settings, Td3UpdateSettings

GRID_SIDE = 50
CMA_POPULATION = 32
MOST_CVT_CELLS = 100_000


class ArchiveSettings(Settings):
    kind: Literal["auto", "grid", "cvt"] = "auto"
    """`auto` is a grid for one or two descriptor axes, or where `shape` is given, and a CVT otherwise."""
    shape: Widths | None = None
    """Grid cells along each axis; 50 each if left out."""
    cells: Annotated[Count, Field(le=MOST_CVT_CELLS)] = 2500
    """Cells of a CVT."""
    replays: Natural | None = None
    """Fresh episodes that label an elite on a noisy task, on average; 0 skips labelling. Default: by the run's size."""
    replay_share: Annotated[Share, Field(lt=1)] = 0.4
    """On a noisy task, the share of a long run's evaluations that play stored policies again. A short run replays less.
    At 0, an elite keeps its first episode's scores."""


class SurrogateSettings(Settings):
    hidden: Widths = (128, 128, 128)
    members: Count = 1
    frequencies: Natural | None = None
    """Octaves of sine and cosine features of the descriptor's inputs. They sharpen walls.
    Default: 4 for a final descriptor, and 0 for a mean, whose inputs do not say where a state is."""
    walls: bool = True
    """Whether it learns where no real episode gets through, for a final descriptor of two axes."""
    body_frame: bool = True
    """Whether a walker's steps are learned from its own place and heading, on tasks that offer that."""
    loss: Literal["nll", "mse", "l1"] = "mse"
    state_noise: NonNegative = 0.1
    """As a share of a typical step. It learns to take this noise out of a state, and so its own errors too."""
    learning_rate: Positive = 3e-3
    decay: bool = True
    """Whether the rate falls to 0 over each refit."""
    batch_size: Count = 256
    max_steps: Natural = 600
    patience: Count | None = None
    """A refit stops after this many validation checks in a row without a 1% gain."""
    refit_every: Count = 1
    buffer_size: Count = 1_000_000


class ImaginationSettings(Settings):
    rounds: Count = 32
    """The most in a generation."""
    add_buffer: Count | None = 2500
    """Imagination stops once it holds this many policies, and the most promising go on. Null: the batch size."""
    adaptive: bool = True
    """Whether imagined children's share of the batch, and the rounds, follow how well those children lately did."""


class CriticSettings(Td3UpdateSettings):
    hidden: Widths = (64, 64)
    learning_rate: Positive = 1e-3
    tau: Share = 0.02
    steps: Natural = 300
    """TD3 steps a generation."""
    child_steps: Natural = 30
    """Adam steps that a gradient child takes up the critic."""
    child_learning_rate: Positive = 1e-3
    child_batch_size: Count = 64

    def learner(self) -> Td3Settings:
        return Td3Settings(**self.model_dump(include=set(Td3UpdateSettings.model_fields)), output_limit=None)


class GoalActorSettings(Settings):
    count: Count = 3
    steps: Count = 60
    """Gradient steps a generation, at most. It takes fewer while its children add little."""
    rollout_steps: Count = 16
    batch_size: Count = 56
    """Rollouts for each actor in a step."""
    learning_rate: Positive = 2e-3
    discount: Annotated[Share, Field(lt=1)] = 0.97
    critic: bool | None = None
    """Whether a critic values what lies beyond a rollout. Default: for a mean descriptor, and not for a final one,
    where the distance to the target says more than a young critic does."""


class CmaSettings(Settings):
    strategies: Count | None = None
    """Evolution strategies that share the batch equally. Default: as many as leaves each 32 children or more."""
    sigma: Positive = 0.02
    """A strategy's first step size."""
    archive_rate: Share = 0.01
    """How fast a cell's threshold rises. At 0 the search only climbs fitness, and at 1 it only seeks new cells."""

    def strategies_for(self, batch_size: int) -> int:
        most = max(1, batch_size // CMA_POPULATION)
        return self.strategies or next(count for count in range(most, 0, -1) if batch_size % count == 0)


class BatchSettings(AlgorithmSettings):
    name: str = "custom"
    hidden: Widths = (64, 64)
    batch_size: Count = 512
    """Policies evaluated a generation, over all ranks."""

    @property
    def transitions_kept(self) -> int:
        """One buffer serves all of an algorithm's models, at the largest of their sizes."""
        return 0

    def require_fit(self, learner: str | None, ranks: int) -> None:
        if learner is not None:
            raise ValueError(f"algorithm={self.name} takes no learner")
        if self.batch_size % ranks:
            raise ValueError(f"algorithm.batch_size should be a multiple of {ranks}, to be shared among ranks")


class MapElitesFamily(BatchSettings):
    iso_sigma: NonNegative = 0.02
    line_sigma: NonNegative = 0.1
    variation: ImportPath | None = None
    """A function `(parents, partners) -> children` to use in place of iso+line."""
    emitter: ImportPath | None = None
    """A subclass of `lit_qd.Emitter` to use in place of iso+line."""
    emitter_settings: Kwargs = Field(default_factory=dict)
    """Checked against that class's `Settings`."""

    @model_validator(mode="after")
    def _one_operator(self) -> Self:
        if self.variation and self.emitter:
            raise ValueError("takes a variation or an emitter, not both")
        if self.emitter_settings and not self.emitter:
            raise ValueError("has emitter_settings, but no emitter")
        return self

    @property
    def user_code(self) -> list[str]:
        return [name for name in (self.variation, self.emitter) if name]


class WithCritic(MapElitesFamily):
    critic: CriticSettings = Field(default_factory=CriticSettings)

    @property
    def transitions_kept(self) -> int:
        return max(super().transitions_kept, self.critic.buffer_size)

    def action_mismatch(self, discrete: bool) -> str | None:
        if not discrete:
            return None
        return (
            f"the critic of algorithm={self.name} needs continuous actions, "
            "but the task's are discrete: use da_qd or map_elites"
        )


class WithSurrogate(MapElitesFamily):
    batch_size: Count = 256
    surrogate: SurrogateSettings = Field(default_factory=SurrogateSettings)
    imagination: ImaginationSettings = Field(default_factory=ImaginationSettings)

    @property
    def transitions_kept(self) -> int:
        return max(super().transitions_kept, self.surrogate.buffer_size)


class MapElitesSettings(MapElitesFamily):
    name: Literal["map_elites"] = "map_elites"


class PgaMeSettings(WithCritic):
    name: Literal["pga_me"] = "pga_me"
    p_mutation: Share = 0.5
    """The share of a batch made by iso+line; the rest are gradient children."""


class ConditionedCriticSettings(CriticSettings):
    """DCRL-ME's published sizes."""

    hidden: Widths = (256, 256)
    learning_rate: Positive = 3e-4
    tau: Share = 0.005
    steps: Natural = 3000
    batch_size: Count = 100
    child_steps: Natural = 150
    child_learning_rate: Positive = 5e-3
    child_batch_size: Count = 100


class DcrlMeSettings(WithCritic):
    name: Literal["dcrl_me"] = "dcrl_me"
    batch_size: Count = 256
    critic: ConditionedCriticSettings = Field(default_factory=ConditionedCriticSettings)
    p_mutation: Share = 0.5
    """The share of a batch made by iso+line. Gradient children and the actor halve the rest."""
    length_scale: Positive = 0.1
    """How fast a reward fades as an episode's descriptor, scaled to [-1, 1], misses the wanted one."""


class DaQdSettings(WithSurrogate):
    name: Literal["da_qd"] = "da_qd"


class GdaQdSettings(WithSurrogate, WithCritic):
    name: Literal["gda_qd"] = "gda_qd"
    p_model: Share | None = None
    """The share of a batch that skips the gradient. Default: it follows what each kind of child lately added."""
    gradient: Literal["surrogate", "critic"] = "surrogate"
    """Through the surrogate to an actor that takes a target descriptor, or the paper's: up a TD3 critic."""
    actor: GoalActorSettings = Field(default_factory=GoalActorSettings)

    def action_mismatch(self, discrete: bool) -> str | None:
        return super().action_mismatch(discrete and self.gradient == "critic")


class CmaMaeSettings(CmaSettings, BatchSettings):
    name: Literal["cma_mae"] = "cma_mae"

    @model_validator(mode="after")
    def _batch_divides(self) -> Self:
        strategies = self.strategies_for(self.batch_size)
        if self.batch_size % strategies or self.batch_size < 2 * strategies:
            raise ValueError(f"batch_size should be a multiple of strategies ({strategies}), and at least twice it")
        return self


class EsFamily(BatchSettings):
    batch_size: Annotated[Count, Field(multiple_of=2)] = 512
    sigma: Positive = 0.02
    learning_rate: Positive = 0.01
    weight_decay: NonNegative = 0.005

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
