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


class MemberSettings(PopulationSettings):
    """Of a method whose members are separate learners."""

    not_carried: ClassVar = frozenset({"restarts"})  # the control has them only if it is asked to

    restarts: bool = False
    """Whether a member that holds no way of its own starts again, and the run ends with the best ways found."""
    optimality: Share = 0.9
    """A good policy keeps this share of the best one's lead over random play."""
    observation_weights: Positive | Annotated[dict[Natural, Positive], Field(min_length=1)] | None = None
    """What should differ: a weight for each observation that is to count at all, once it is standardised.
    One number counts them all alike. Left out, DDM learns the weights, and the other methods count all alike."""


class DiversitySettings(MemberSettings):
    members: Several = 5
    restarts: bool = True


class IndependentSettings(MemberSettings):
    name: Literal["independent"] = "independent"


class EncoderSettings(Settings):
    width: Count = 32
    heads: Count = 1
    layers: Count = 1
    tokens: Count = 16
    """Longer episodes are strided down to this many steps."""
    learning_rate: Positive = 1.5e-2
    steps: Natural = 1
    """How much it trains, as a multiple of the usual. With 0 it learns nothing."""
    episodes: Count = 32
    """In each step."""

    @model_validator(mode="after")
    def _heads_fit(self) -> EncoderSettings:
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) should be a multiple of heads ({self.heads})")
        return self


class DdmSettings(DiversitySettings):
    name: Literal["ddm"] = "ddm"
    beta: Share = 0.9
    """The most weight that a try starts with on diversity."""
    temperature: Positive = 1.0
    encoder: EncoderSettings = Field(default_factory=EncoderSettings)


class PublishedEncoderSettings(EncoderSettings):
    width: Count = 16
    """K."""
    heads: Count = 2
    tokens: Count = 25
    learning_rate: Positive = 1e-3
    episodes: Count = 8
    """Of each member in each step: the paper's N."""


class DdmPublishedSettings(DiversitySettings):
    not_carried: ClassVar = frozenset({"restarts", "beta", "encoder"})

    name: Literal["ddm_published"] = "ddm_published"
    restarts: bool = False
    beta: Share = 0.1
    temperature: Positive = 1.0
    epsilon: Positive = 1e-6
    encoder: PublishedEncoderSettings = Field(default_factory=PublishedEncoderSettings)


class DvdSettings(DiversitySettings):
    name: Literal["dvd"] = "dvd"
    states: Count = 20
    weights: Annotated[tuple[Share, ...], Field(min_length=1)] = (0.0, 0.5)
    """The values of lambda among which Thompson sampling picks."""


class P3sSettings(DiversitySettings):
    name: Literal["p3s"] = "p3s"
    period: Count = 250
    """The least number of steps a member between two choices of the best."""
    recent_episodes: Count = 10
    initial_weight: NonNegative = 1.0
    min_distance: Positive = 0.05


class QdRlSettings(DiversitySettings):
    name: Literal["qd_rl"] = "qd_rl"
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
