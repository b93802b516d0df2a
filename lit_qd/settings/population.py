"""Settings of the algorithms that train a few members with a learner."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, model_validator

from lit_qd.settings.base import AlgorithmSettings, Count, Natural, NonNegative, Positive, Real, Settings, Share, Widths

MOST_MEMBERS = 1000
Several = Annotated[Count, Field(ge=2, le=MOST_MEMBERS)]


class PopulationSettings(AlgorithmSettings):
    name: str = "custom"
    members: Annotated[Count, Field(le=MOST_MEMBERS)] = 5
    evaluation_episodes: Count = 3
    """Episodes without exploration that score each member, every iteration. A task without noise needs one."""

    def require_fit(self, learner: str | None, ranks: int) -> None:
        if learner is None:
            raise ValueError(f"algorithm={self.name} needs a learner: add learner=ppo, td3, dqn or sac")


class ScheduleSettings(Settings):
    """When each member is pushed toward diversity. "Beta" is DDM's, or another method's own weight on it."""

    beta_period: Count | None = None
    """With a period, beta falls to 0 over that many iterations and starts again."""
    beta_until: Share | None = None
    """The share of the horizon after which beta is 0."""
    near_best: Share = 0.03
    """A return is near the best within this share of the best's lead over the mean return seen."""
    spare_best: bool = False
    """Whether beta is 0 for a member whose episodes come near the best return."""


class RestartSettings(Settings):
    restart_period: Count | None = None
    """Iterations between restarts of the members that are not near the best return, or not apart from the others."""
    min_separation: NonNegative = 0.0
    """Two members' paths are apart if one strays this far from the other."""
    restart_until: Share = 0.9
    """The share of the horizon at which restarts end, and a member that failed takes back its last good policy."""


class MemorySettings(Settings):
    memory_weight: NonNegative = 0.0
    """The weight of an episode's novelty against members' earlier embeddings."""
    memory_length: Positive = 0.5
    memory_every: Count = 10
    memory_size: Count = 300


class MemberSettings(MemorySettings, RestartSettings, ScheduleSettings, PopulationSettings):
    """Of a method whose members are separate learners, with the parts that any such method can switch on."""

    # A baseline or a control has these parts only if it is asked to.
    not_carried: ClassVar = frozenset(
        key for part in (ScheduleSettings, RestartSettings, MemorySettings) for key in part.model_fields
    )


class IndependentSettings(MemberSettings):
    name: Literal["independent"] = "independent"


class EncoderSettings(Settings):
    width: Count = 16
    heads: Count = 2
    layers: Count = 1
    tokens: Count = 25
    """Longer episodes are strided down to this many steps."""
    anchored: bool = True
    """Whether the embedding is the mean token plus a bounded learned part, or freely learned as in Eq. 5."""
    learning_rate: Positive = 1e-3
    steps: Natural = 1
    """Pseudo-task steps an iteration."""
    episodes: Count = 8
    """Episodes a member in each step: the paper's N."""

    @model_validator(mode="after")
    def _heads_fit(self) -> "EncoderSettings":
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) should be a multiple of heads ({self.heads})")
        return self


class DdmSettings(MemberSettings):
    name: Literal["ddm"] = "ddm"
    members: Several = 5
    beta: Share = 0.2
    temperature: Positive = 1.0
    standardise_returns: bool = True
    observation_weights: Positive | dict[Natural, Positive] | None = None
    """What tokens multiply observations by: one number, or a number for each index that is to count at all.
    Left out, every observation is standardised."""
    encoder: EncoderSettings = Field(default_factory=EncoderSettings)
    embedding_size: Count | None = None
    """K. Default: the smaller of M - 1 and the token width, or the encoder's width if it is not anchored."""
    row: Literal["mean", "random"] = "mean"
    """A member's row of V: the mean embedding of its sampled episodes, or one of them."""
    row_rate: Share = 1.0
    """Below 1, rows are moving averages."""
    objective: Literal["log_det", "det"] = "log_det"
    epsilon: Positive = 0.01
    repair: bool = False
    """The paper's Gershgorin repair of S, applied when K >= M."""
    gradient: Literal["score", "pathwise"] = "score"
    bonus: Literal["standardised", "ranked_best"] = "standardised"
    """`ranked_best` only reorders the episodes near the best return, for tasks that are won or lost."""
    score: Literal["exact", "linear"] = "exact"
    """An episode's worth to a member: Div with it in that member's row, or the same to first order."""
    pool: Count = 256
    """Episodes that an off-policy learner trains on in an iteration, each with a fresh bonus."""


class DvdSettings(MemberSettings):
    name: Literal["dvd"] = "dvd"
    members: Several = 5
    states: Count = 20
    weights: Annotated[tuple[Share, ...], Field(min_length=1)] = (0.0, 0.5)
    """The values of lambda among which Thompson sampling picks."""


class P3sSettings(MemberSettings):
    name: Literal["p3s"] = "p3s"
    members: Several = 5
    period: Count = 250
    """The least number of steps a member between two choices of the best."""
    recent_episodes: Count = 10
    initial_weight: NonNegative = 1.0
    min_distance: Positive = 0.05


class QdRlSettings(MemberSettings):
    name: Literal["qd_rl"] = "qd_rl"
    members: Several = 5
    neighbours: Count = 10
    period: Count = 5
    """Iterations between two selections from the archive."""
    archive_size: Count = 500
    novelty_weight: Share = 1.0
    """How far the novelty half trains on novelty in place of reward."""


class SkillSettings(PopulationSettings):
    members: Several = 5
    """Skills."""
    discriminator_hidden: Widths = (64, 64)
    discriminator_learning_rate: Positive = 1e-3

    def require_fit(self, learner: str | None, ranks: int) -> None:
        super().require_fit(learner, ranks)
        if learner != "sac":
            raise ValueError(f"algorithm={self.name} needs learner=sac, not {learner}")


class DiaynSettings(SkillSettings):
    name: Literal["diayn"] = "diayn"
    skill_reward_scale: NonNegative = 1.0


class SmerlSettings(SkillSettings):
    name: Literal["smerl"] = "smerl"
    skill_reward_scale: NonNegative = 2.0
    target: Real | None = None
    """The return to aim for. Default: the best training return so far."""
    margin: NonNegative = 0.1
