"""Weights & Biases, kept at arm's length: none of its failures can end training."""

import os
import secrets
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from lightning.pytorch.loggers import Logger
from pydantic import BaseModel, Field

from lit_qd.runs.files import write_text
from lit_qd.runs.folder import RunFolder
from lit_qd.settings.config import Config, WandbSettings

FINISH_SECONDS = 300
"""W&B would otherwise wait for ever on a network that has gone. `wandb sync` sends what is left."""


def wandb_mode() -> str:
    """WANDB_MODE if it is set; otherwise online only for a user who is logged in, so that nothing ever prompts."""
    from wandb.sdk.lib.wbauth import read_netrc_auth
    from wandb.sdk.wandb_setup import singleton

    if mode := os.environ.get("WANDB_MODE"):
        return mode
    own = singleton().settings  # with what `wandb offline` and `wandb login --host` saved
    logged_in = own.api_key or own.identity_token_file or read_netrc_auth(host=own.base_url)
    return "offline" if own.mode == "online" and not logged_in else own.mode


class Tracked(BaseModel):
    """What a resumed run must know of its W&B run."""

    id: str = Field(default_factory=lambda: os.environ.get("WANDB_RUN_ID") or secrets.token_hex(4))
    iterations: int = 0
    """How many W&B had been given at the last launch."""


class WandbTracker(Logger):
    """For rank 0 alone."""

    def __init__(self, folder: RunFolder, config: Config, settings: WandbSettings) -> None:
        super().__init__()
        self.folder = folder
        self._run: Any = None
        self._failed = False
        with self._guarded():
            self._start(config, settings)

    def _start(self, config: Config, settings: WandbSettings) -> None:
        import wandb

        file, rows = self.folder.path / "wandb" / "run.json", self.folder.metrics()
        known = file.exists()
        tracked = Tracked.model_validate_json(file.read_bytes()) if known else Tracked()
        mode: Any = wandb_mode()
        offline, place = mode != "online", self.folder.path.resolve()
        self._run = wandb.init(
            id=tracked.id,
            resume=None if offline else "allow",
            mode=mode,
            dir=place,
            name=os.environ.get("WANDB_NAME") or f"{place.parent.name}/{place.name}",
            config=config.plain(),
            reinit="create_new",
            settings=wandb.Settings(
                silent=offline,
                x_disable_stats=offline,
                console="off",
                save_code=False,
                disable_git=True,
                finish_timeout=FINISH_SECONDS,
            ),
            **settings.model_dump(exclude={"name"}),
        )
        self._run.define_metric("*", step_metric="env_steps")
        for row in () if known else rows:  # the run began without W&B
            self._run.log(row)
        # After a crash, the iterations since the checkpoint are played again; W&B has them already.
        self._given = tracked.iterations = int(max([tracked.iterations, *(row["iteration"] for row in rows)]))
        write_text(file, tracked.model_dump_json())

    @property
    def name(self) -> str:
        return "wandb"

    @property
    def version(self) -> str:
        return ""

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        pass

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        if not self._failed and metrics["iteration"] > self._given:
            with self._guarded():
                self._run.log(dict(metrics))

    def publish(self) -> None:
        """Sends a finished run's summary, pictures and policies."""
        if self._failed:
            return
        with self._guarded():
            import wandb

            summary = self.folder.summary()
            self._run.summary.update(summary)
            pictures = {f"plots/{path.stem}": wandb.Image(str(path)) for path in self.folder.plots.glob("*.png")}
            self._run.log(pictures | {"env_steps": summary["env_steps"]})
            artifact = wandb.Artifact(f"policies-{self._run.id}", type="model")
            artifact.add_file(str(self.folder.policies_file))
            self._run.log_artifact(artifact)

    def close(self, exit_code: int) -> None:
        if self._run is not None:
            with self._guarded():
                self._run.finish(exit_code)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._failed = True
            warnings.warn(f"W&B failed ({error}). The run goes on, and {self.folder.path} has all of it.", stacklevel=1)
