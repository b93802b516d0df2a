"""What `trainer.precision=auto` comes to."""

import torch

from lit_qd.settings.config import Config, TrainerSettings

LEAST_WIDTH = 64
"""In narrower networks, the casts cost what the products save."""


def settled(config: Config) -> TrainerSettings:
    """bf16 where a processor has it, and the time goes to critics of continuous actions.

    Their own error is far above its rounding. DQN compares values that differ by less, and a GPU waits on
    launches, which casts only add to.
    """
    trainer, algorithm = config.trainer, config.algorithm
    if trainer.precision != "auto":
        return trainer
    hidden: tuple[int, ...] = ()
    if config.learner and config.learner.name in ("td3", "sac"):
        hidden = config.learner.hidden
    elif algorithm.name in ("pga_me", "dcrl_me"):
        hidden = algorithm.critic.hidden  # type: ignore[union-attr]
    on_cpu = trainer.accelerator == "cpu" or not torch.cuda.device_count()
    pays = on_cpu and torch.cpu._is_avx512_bf16_supported() and len(hidden) > 1 and min(hidden) >= LEAST_WIDTH
    return trainer.model_copy(update={"precision": "bf16-mixed" if pays else "32-true"})
