"""The whole config of a run, and the checks that span its parts."""

from copy import deepcopy
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from lit_qd.settings import qd
from lit_qd.settings.algorithms import AnyAlgorithm
from lit_qd.settings.base import Count, Natural, NonNegative, Positive, Settings
from lit_qd.settings.kwargs import references
from lit_qd.settings.learners import AnyLearner
from lit_qd.settings.replay import ReplaySettings
from lit_qd.settings.tasks import AnyTask
from lit_qd.settings.yaml_text import dump_yaml

RESUMABLE_KEYS = ("budget", "trainer", "checkpoint", "logger", "replay")
"""The parts of a config that may change when a run resumes."""


class Budget(Settings):
    """A run stops at the first limit that it reaches. Counts sum over members and ranks."""

    evaluations: Count | None = None
    env_steps: Count | None = None
    iterations: Count | None = None
    minutes: Positive | None = None

    @model_validator(mode="after")
    def _has_a_limit(self) -> Budget:
        if not (self.evaluations or self.env_steps or self.iterations or self.minutes):
            raise ValueError("needs one of evaluations, env_steps, iterations or minutes")
        return self

    def used(self, evaluations: int, env_steps: int, iteration: int, seconds: float) -> float:
        """The share used of the nearest limit."""
        pairs = zip(
            (evaluations, env_steps, iteration, seconds / 60),
            (self.evaluations, self.env_steps, self.iterations, self.minutes),
            strict=True,
        )
        return max(count / limit for count, limit in pairs if limit)


class HorizonChange(Settings):
    """From the iteration after this one, schedules run over another horizon."""

    after_iteration: Natural
    horizon: Budget


class TrainerSettings(Settings):
    """Arguments of Lightning's Trainer, and `threads`."""

    accelerator: Literal["auto", "cpu", "gpu", "cuda"] = "auto"
    devices: Count | Annotated[list[Natural], Field(min_length=1)] = 1
    num_nodes: Count = 1
    strategy: Literal["auto", "ddp"] = "auto"
    """Both give lit_qd's DDP on several ranks, and a plain run on one."""
    precision: Literal["auto", "32-true", 32, "bf16-mixed"] = "auto"
    """`auto` is settled when a run is built, and saved. Episodes, determinants and weights are never in bf16."""
    enable_progress_bar: bool = True
    deterministic: bool | None = None
    detect_anomaly: bool = False
    profiler: Literal["simple", "advanced", "pytorch"] | None = None
    threads: Count | None = None
    """CPU threads of each rank. Default: the cores, shared out among this machine's ranks."""

    @field_validator("devices")
    @classmethod
    def _distinct(cls, devices: int | list[int]) -> int | list[int]:
        if isinstance(devices, list) and len(set(devices)) < len(devices):
            raise ValueError("should name each GPU once")
        return devices

    @property
    def local_ranks(self) -> int:
        return self.devices if isinstance(self.devices, int) else len(self.devices)

    @property
    def ranks(self) -> int:
        return self.local_ranks * self.num_nodes


class WandbSettings(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: Literal["wandb"] = "wandb"
    project: str | None = None
    """Default: WANDB_PROJECT, or else lit_qd."""
    entity: str | None = None
    group: str | None = None
    tags: tuple[str, ...] = ()


class NoLoggerSettings(Settings):
    name: Literal["none"] = "none"


def _wandb_unless_named(logger: Any) -> Any:
    return {"name": "wandb"} | logger if isinstance(logger, dict) else logger


AnyLogger = Annotated[
    WandbSettings | NoLoggerSettings, Field(discriminator="name"), BeforeValidator(_wandb_unless_named)
]


class CheckpointSettings(Settings):
    every_seconds: NonNegative = 180


class NetworkSettings(Settings):
    """The form of the policies. What is left out is that of `init`'s, or else the algorithm's own."""

    activation: Literal["relu", "tanh"] | None = None
    output: Literal["tanh", "clip"] | None = None
    """What keeps continuous actions within their bounds."""


class Config(Settings):
    algorithm: AnyAlgorithm
    learner: AnyLearner | None = None
    task: AnyTask
    archive: qd.ArchiveSettings = Field(default_factory=qd.ArchiveSettings)
    replay: ReplaySettings = Field(default_factory=ReplaySettings)
    init: Annotated[str, Field(min_length=1)] | None = None
    """A run, a policy file or a saved network, whose policies this run starts from."""
    network: NetworkSettings = Field(default_factory=NetworkSettings)
    standardise_observations: bool = True
    """Whether networks see observations centred and scaled. Saved policies take raw ones either way."""
    seed: Natural = 0
    budget: Budget = Field(default_factory=lambda: Budget(iterations=200))
    horizon: Budget | None = None
    """What schedules run over. Default: the budget."""
    horizon_changes: tuple[HorizonChange, ...] = ()
    """Written when a run resumes with another budget, so that its config repeats it."""
    compile: Literal["auto"] | bool = "auto"
    """Whether tensorised rollouts go through torch.compile. `auto` does so for runs long enough to repay it."""
    trainer: TrainerSettings = Field(default_factory=TrainerSettings)
    logger: AnyLogger = Field(default_factory=WandbSettings)
    checkpoint: CheckpointSettings = Field(default_factory=CheckpointSettings)

    @model_validator(mode="after")
    def _parts_fit(self) -> Config:
        self.algorithm.require_fit(self.learner.name if self.learner else None, self.trainer.ranks)
        if self.learner and self.learner.name == "sac" and self.network.output == "clip":
            raise ValueError("learner=sac ends its policies with a tanh, so it takes none that clip: use td3 or ppo")
        if self.task.discrete is not None and (problem := self.action_mismatch(self.task.discrete)):
            raise ValueError(problem)
        return self

    def action_mismatch(self, discrete: bool) -> str | None:
        """Why this config cannot train on a task with such actions, if it cannot."""
        learner = self.learner.name if self.learner else None
        if learner == "dqn" and not discrete:
            return "learner=dqn needs discrete actions, but the task's are continuous: use ppo or td3"
        if learner in ("td3", "sac") and discrete:
            return f"learner={learner} needs continuous actions, but the task's are discrete: use ppo or dqn"
        return self.algorithm.action_mismatch(discrete)

    @property
    def user_code(self) -> list[str]:
        """The names of the user's own code that training with this config would run, and what reads the environment."""
        return list(dict.fromkeys([*self.task.user_code, *self.algorithm.user_code, *self.references]))

    @property
    def references(self) -> list[str]:
        return references(getattr(self.task, "kwargs", {}))

    def plain(self) -> dict[str, Any]:
        """A copy that `check` turns into this config again. Text from the environment stays a reference."""
        return dict(plain_data(self))

    def as_yaml(self) -> str:
        return dump_yaml(self.plain())


def plain_data(value: Any) -> Any:
    """Settings become mappings and lists. What the user gave for their own code stays as it is."""
    if isinstance(value, BaseModel):
        fields = {name: plain_data(inner) for name, inner in vars(value).items()}
        return fields | deepcopy(value.model_extra or {})
    return [plain_data(item) for item in value] if isinstance(value, list | tuple) else deepcopy(value)
