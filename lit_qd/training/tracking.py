"""Weights & Biases, kept at arm's length: none of its failures can end training."""

import netrc
import os
import secrets
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlparse

from lightning.pytorch.loggers import Logger

from lit_qd.runs.files import write_text
from lit_qd.runs.folder import RunFolder
from lit_qd.settings.config import Config, WandbSettings


def wandb_mode() -> str:
    """WANDB_MODE if it is set; otherwise online only for a user who is logged in, so that nothing ever prompts."""
    if mode := os.environ.get("WANDB_MODE"):
        return mode
    logged_in = bool(os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"))
    with suppress(OSError, netrc.NetrcParseError):
        host = urlparse(os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")).netloc
        logged_in |= host in netrc.netrc(os.environ.get("NETRC")).hosts
    return "online" if logged_in else "offline"


class WandbTracker(Logger):
    """For rank 0 alone."""

    def __init__(self, folder: RunFolder, config: Config, settings: WandbSettings) -> None:
        super().__init__()
        self.folder = folder
        self._run: Any = None
        # After a crash, the iterations since the checkpoint are played again; W&B has them already.
        self._logged = max((row["iteration"] for row in folder.metrics()), default=0)
        with self._guarded():
            import wandb

            id_file = folder.path / "wandb" / "id"
            if not id_file.exists():
                write_text(id_file, os.environ.get("WANDB_RUN_ID") or secrets.token_hex(4))
            mode: Any = wandb_mode()
            self._run = wandb.init(
                id=id_file.read_text(),
                resume="allow" if mode == "online" else None,
                mode=mode,
                dir=folder.path,
                name=f"{folder.path.resolve().parent.name}/{folder.path.resolve().name}",
                config=config.plain(),
                reinit="create_new",
                settings=wandb.Settings(silent=mode != "online", console="off", save_code=False, disable_git=True),
                **settings.model_dump(exclude={"name"}),
            )
            self._run.define_metric("*", step_metric="env_steps")

    @property
    def name(self) -> str:
        return "wandb"

    @property
    def version(self) -> str:
        return ""

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        pass

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        if self._run is not None and metrics["iteration"] > self._logged:
            with self._guarded():
                self._run.log(dict(metrics))

    def publish(self) -> None:
        """Sends a finished run's summary, pictures and policies."""
        if self._run is None:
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
            self._run = None
            warnings.warn(f"W&B failed ({error}). The run goes on, and {self.folder.path} has all of it.", stacklevel=1)
