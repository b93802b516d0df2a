"""Weights & Biases, kept at arm's length: none of its failures can end training.

Not Lightning's WandbLogger: an error in its `init` or `log` ends the fit, and it logs a replayed iteration twice.
"""

import math
import os
import secrets
import shutil
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from pydantic import BaseModel

from lit_qd.errors import RunError
from lit_qd.runs.files import write_text
from lit_qd.runs.folder import RunFolder
from lit_qd.settings.config import Config, WandbSettings

TRACKED_FILE = "wandb/run.json"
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

    id: str
    project: str | None = None
    iterations: int = 0
    """How many W&B has been given."""
    folder: str | None = None

    @classmethod
    def of(cls, folder: Path) -> Tracked | None:
        file = folder / TRACKED_FILE
        return cls.model_validate_json(file.read_bytes()) if file.exists() else None

    def is_a_copy_in(self, folder: Path) -> bool:
        """A folder that was moved leaves no original behind."""
        original = self.folder and self.folder != str(folder) and Tracked.of(Path(self.folder))
        return bool(original and original.id == self.id and not folder.samefile(str(self.folder)))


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

        place, rows = self.folder.path.resolve(), self.folder.metrics()
        tracked = Tracked.of(place)
        if is_new := tracked is None or tracked.is_a_copy_in(place):
            given_id = None if tracked else os.environ.get("WANDB_RUN_ID")
            tracked = Tracked(id=given_id or secrets.token_hex(4), project=tracked and tracked.project)
        assert tracked is not None
        self._tracked = tracked
        mode: Any = wandb_mode()
        self._offline = mode != "online"
        self._owns_session = "WANDB_SERVICE" not in os.environ
        self._run = wandb.init(
            id=tracked.id,
            resume="allow",  # offline too, or `wandb sync` sends each launch as if it were the whole run
            mode=mode,
            dir=place,
            name=os.environ.get("WANDB_NAME") or f"{place.parent.name}/{place.name}",
            project=settings.project or tracked.project or wandb.setup().settings.project or "lit_qd",
            entity=settings.entity,
            group=settings.group,
            tags=settings.tags or None,
            config=config.plain(),
            reinit="create_new",
            settings=wandb.Settings(
                silent=self._offline,
                x_disable_stats=self._offline,
                x_disable_meta=True,  # the command line, into which a shell may have put a secret
                console="off",
                save_code=False,
                disable_git=True,
                finish_timeout=FINISH_SECONDS,
            ),
        )
        for group, block in config.plain().items():
            # A sweep over a group locks its key to the choice's name. W&B shows nested keys with dots anyway.
            if isinstance(block, dict) and not isinstance(self._run.config.get(group), dict):
                dotted = {f"{group}.{key}": value for key, value in block.items()}
                self._run.config.setdefaults(dotted)
        self._run.define_metric("*", step_metric="env_steps")
        for row in rows if is_new else ():  # the run began without W&B, or as another
            self._run.log(row)
        # After a crash, the iterations since the checkpoint are played again; W&B has them already.
        tracked.iterations = int(max([tracked.iterations, *(row["iteration"] for row in rows)]))
        tracked.id, tracked.project, tracked.folder = self._run.id, self._run.project, str(place)
        self._remember()

    def _remember(self) -> None:
        write_text(self.folder.path / TRACKED_FILE, self._tracked.model_dump_json())

    @property
    def name(self) -> str:
        return "wandb"

    @property
    def version(self) -> str:
        return ""

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        pass

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        # What a user's `self.log` sends through Lightning has no iteration.
        if not self._failed and metrics.get("iteration", math.inf) > self._tracked.iterations:
            with self._guarded():
                self._run.log(dict(metrics))
                self._tracked.iterations = int(metrics.get("iteration", self._tracked.iterations))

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
            policies = self.folder.policies_file
            if self._offline:
                # An artifact's file is found by its absolute path. A run's own files travel with its folder.
                self._run.save(shutil.copy(policies, self._run.dir), base_path=self._run.dir, policy="end", glob=False)
            else:
                artifact = wandb.Artifact(f"policies-{self._run.id}", type="model")
                artifact.add_file(str(policies), policy="immutable", skip_cache=True)
                self._run.log_artifact(artifact)

    def close(self, exit_code: int) -> None:
        if self._run is None:
            return
        import wandb

        with suppress(RunError):
            self._remember()
        # A scheduler's SIGTERM reaches W&B's own process too. What it had written is kept, and nothing is amiss.
        with suppress(Exception) if exit_code > 128 else self._guarded():
            self._run.finish(exit_code)
        if self._owns_session:
            with suppress(Exception):  # left until Python exits, a failure here prints a traceback
                wandb.teardown(exit_code)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self._failed:
                message = f"W&B failed ({error}). The run goes on, and {self.folder.path} has all of it."
                warnings.warn(message, stacklevel=1)
            self._failed = True
