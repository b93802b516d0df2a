"""Settings of the learners. Step counts are per member."""

from typing import Annotated, Literal

from pydantic import Field

from lit_qd.settings.base import Count, Natural, NonNegative, Positive, Real, Settings, Share, Widths


class UpdateSettings(Settings):
    """What any learner's gradient steps take."""

    hidden: Widths = (256, 256)
    learning_rate: Positive = 3e-4
    discount: Share = 0.99
    batch_size: Count = 256


class ReplayUpdateSettings(UpdateSettings):
    buffer_size: Count = 1_000_000
    tau: Share = 0.005
    reward_scale: Positive = 1.0


class Td3UpdateSettings(ReplayUpdateSettings):
    """Shared by the TD3 learner and the archive algorithms' critic, which does no exploring."""

    policy_noise: NonNegative = 0.2
    noise_clip: NonNegative = 0.5
    policy_delay: Count = 2
    saturation_cost: NonNegative = 0.0
    """A cost on the actor's squared outputs. A saturated tanh has no gradient, and can hold a member for good."""


class LearnerSettings(UpdateSettings):
    name: str
    final_rate_share: Share = 1.0
    """The learning rate falls linearly to this share of itself at the horizon."""
    episodes: Count = 1
    """Episodes that each member plays an iteration. Ranks share them out."""


class OffPolicySettings(LearnerSettings, ReplayUpdateSettings):
    updates_per_step: Positive = 1.0
    random_steps: Natural = 1000
    """Steps of uniformly random actions before learning starts."""
    target_steps: Count = 1
    """Rewards summed before a target bootstraps."""
    own_share: Share = 0.9
    """The share of a minibatch kept for the member's own episodes; the rest comes from everyone's."""


class Td3Settings(OffPolicySettings, Td3UpdateSettings):
    name: Literal["td3"] = "td3"
    noise: NonNegative = 0.1
    held_noise: NonNegative = 0.0
    """A further offset on the actions, held for `hold_steps` steps."""
    early_noise: NonNegative = 0.4
    """More of that, which fades over a tenth of the horizon."""
    output_limit: Positive | None = 2.0
    """Outputs beyond this are pulled back. A saturated tanh has no gradient, and can hold a member for good."""
    hold_steps: Count = 10
    layer_norm: bool = False
    """In the critics. It bounds the values of actions that were never tried."""


class SacSettings(OffPolicySettings):
    name: Literal["sac"] = "sac"
    initial_alpha: Positive = 1.0


class DqnSettings(OffPolicySettings):
    name: Literal["dqn"] = "dqn"
    hidden: Widths = (128, 128)
    learning_rate: Positive = 1e-3
    final_rate_share: Share = 0.05
    discount: Share = 0.995
    batch_size: Count = 64
    episodes: Count = 4
    buffer_size: Count = 50_000
    updates_per_step: Positive = 0.2
    random_steps: Natural = 0
    tau: Share = 0.1
    target_steps: Count = 5
    final_epsilon: Share = 0.05
    epsilon_share: Share = 0.1
    """The share of the horizon over which epsilon falls from 1."""


class PpoSettings(LearnerSettings):
    name: Literal["ppo"] = "ppo"
    hidden: Widths = (64, 64)
    learning_rate: Positive = 2.5e-3
    episodes: Count = 8
    epochs: Count = 4
    gae_lambda: Share = 0.95
    rank_temperature: Positive | None = None
    """With one, advantages come from whole episodes' ranks in place of GAE. A lower one favours the best more."""
    clip: Positive = 0.2
    value_weight: NonNegative = 0.5
    entropy_weight: NonNegative = 0.0
    max_grad_norm: Positive = 0.5
    initial_log_std: Real = -0.5
    min_log_std: Real = -3.0


AnyLearner = Annotated[Td3Settings | PpoSettings | DqnSettings | SacSettings, Field(discriminator="name")]
