"""A run's folder. Nothing here imports torch, or runs anything that a folder names."""

import json
import math
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile
from zlib import crc32

from filelock import FileLock, Timeout

from lit_qd.errors import InputError
from lit_qd.migrations import upgraded_config
from lit_qd.runs.files import replacing, write_text, writing
from lit_qd.runs.json_text import as_json
from lit_qd.runs.metrics import Row, read_metrics
from lit_qd.settings.checking import check
from lit_qd.settings.config import Config
from lit_qd.settings.tasks import MujocoSettings
from lit_qd.settings.user_modules import serve
from lit_qd.settings.yaml_text import parse_yaml, read_yaml

SPELLED_OUT = {"algorithm", "learner", "task", "archive", "seed", "budget", "horizon", "trainer", "logger"}
"""Keys that every run's config has."""


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.config_file = self.path / "config.yaml"
        self.metrics_file = self.path / "metrics.csv"
        self.summary_file = self.path / "summary.json"
        self.policies_file = self.path / "policies.safetensors"
        self.checkpoint_file = self.path / "checkpoints" / "last.ckpt"
        self.model_file = self.path / "model.mjz"
        self.report_file = self.path / "report.html"
        self.plots = self.path / "plots"
        self._lock = FileLock(self.path / ".lock", blocking=False)

    @classmethod
    def open(cls, path: str | Path) -> RunFolder:
        folder = cls(path)
        if not folder.config_file.is_file():
            raise InputError(f"{path} is not a run folder: it has no config.yaml.")
        return folder

    @classmethod
    def owning(cls, file: Path) -> RunFolder | None:
        """The run whose config this file is, by whatever path it is reached."""
        folders = (cls(file.parent), cls(file.resolve().parent))
        return next((run for run in folders if run.has_results and run.config_file.samefile(file)), None)

    @classmethod
    def create(cls, path: str | Path, config: Config) -> RunFolder:
        folder = cls(path)
        parse_yaml(config.as_yaml().encode(), "The config")  # A run that could not be opened again is not begun.
        folder.require_unused()
        model = None
        if isinstance(config.task, MujocoSettings):
            from lit_qd.runs.model_file import packed_model

            model = packed_model(config.task.xml)
        with folder.locked():
            folder.require_unused()
            folder.write_config(config)
            if model:
                with replacing(folder.model_file) as file:
                    file.write(model)
        return folder

    @staticmethod
    def fresh_path(name: str, seed: int) -> Path:
        """Claims `runs/<name>/<time>-seed<N>`, with a number after it if that is taken."""
        stem = Path("runs", name, f"{time.strftime('%Y%m%d-%H%M%S')}-seed{seed}")
        paths = (Path(f"{stem}-{number}") if number > 1 else stem for number in count(1))
        with writing(stem):
            while True:
                try:
                    (path := next(paths)).mkdir(parents=True)
                    return path
                except FileExistsError:
                    if not stem.parent.is_dir():
                        raise

    def require_unused(self) -> None:
        # Hidden files are all that a run leaves if it is killed before it has written its config.
        with writing(self.path):
            used = self.path.is_file() or any(self.path.glob("[!.]*"))
        if used:
            raise InputError(
                f"{self.path} already exists and is not empty. Choose another --out, or continue a run with --resume."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Claims the folder. Claims through one `RunFolder` nest, and they end with the process, however it ends."""
        self._require_safe_to_train()
        with writing(self.path):
            try:
                self._lock.acquire()
            except Timeout:
                raise InputError(f"Another process is writing {self.path}.") from None
        try:
            yield
        finally:
            self._lock.release()

    def _require_safe_to_train(self) -> None:
        wandb = self.path / "wandb"
        self.require_inside(self.plots, self.checkpoint_file.parent, self.metrics_file, self.path / ".lock", wandb)
        self.require_inside(*(path for path in wandb.rglob("*") if path.is_dir() and path.name != "latest-run"))
        if (settings := wandb / "settings").is_file() and b"base_url" in settings.read_bytes().lower():
            raise InputError(f"{settings} names a W&B server, which would be sent your key. Remove the file.")

    def discard(self) -> None:
        """Empties the folder of a new run that was refused before it saved anything, so that it can be tried again."""
        if not (self.checkpoint_file.exists() or self.policies_file.exists()):
            shutil.rmtree(self.path / "wandb", ignore_errors=True)
            self.metrics_file.unlink(missing_ok=True)
            self.model_file.unlink(missing_ok=True)
            self.config_file.unlink(missing_ok=True)

    def require_inside(self, *paths: Path) -> None:
        """For what is about to be written to. In someone else's folder, a link could lead anywhere."""
        for path in paths:
            if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(self.path.resolve()):
                raise InputError(
                    f"{path} is a link out of the run folder, and nothing is written through it. "
                    "Remove the link, or put what it leads to in its place."
                )

    @property
    def has_results(self) -> bool:
        """Tells a run from a user's own config.yaml, beside which other tools may have left files of the same names."""
        if not self.config_file.is_file():
            return False
        if self.policies_file.exists():
            return True
        with suppress(OSError, InputError):
            if self.metrics_file.is_file():
                with self.metrics_file.open("rb") as file:
                    if {b"iteration", b"evaluations", b"env_steps"} <= set(file.readline(4096).strip().split(b",")):
                        return True
            if any(path.exists() for path in (self.metrics_file, self.checkpoint_file, self.summary_file)):
                return read_yaml(self.config_file, saved=True).keys() >= SPELLED_OUT
        return False

    @property
    def finished(self) -> bool:
        """Whether the run has spent its budget."""
        return self.summary_file.is_file()

    def config_data(self) -> dict[str, Any]:
        """Not yet checked. It builds the run's task wherever the run is now."""
        return self.with_own_model(self._recorded())

    def with_own_model(self, data: dict[str, Any]) -> dict[str, Any]:
        """A config of this run, with `task.xml` turned to the run's copy. The user's file may have changed or gone."""
        task = data.get("task")
        if isinstance(task, dict) and "xml" in task and self.model_file.is_file():
            return data | {"task": task | {"xml": str(self.model_file.absolute())}}
        return data

    def model_identity(self) -> dict[str, str]:
        """What tells this run's robot from another, where the file's name does not."""
        if not self.model_file.is_file():
            return {}
        try:
            with ZipFile(self.model_file) as archive:
                sums = sorted(member.CRC for member in archive.infolist())
        except (OSError, BadZipFile) as error:
            raise InputError(f"Cannot read {self.model_file}: {error}.") from None
        return {"task.xml": f"the model with checksum {crc32(repr(sums).encode()):08x}"}

    def _recorded(self) -> dict[str, Any]:
        return upgraded_config(read_yaml(self.config_file, saved=True))

    def config(self) -> Config:
        """As it was recorded, for reports and comparisons."""
        return self._checked(self._recorded())

    def _checked(self, data: dict[str, Any]) -> Config:
        try:
            return check(data)
        except InputError as error:
            raise InputError(f"{self.config_file} is not a config that this lit_qd can read. {error}") from None

    def trusted_config(self, trust: bool) -> Config:
        """The config, for a command that will build its task and so run any code that it names."""
        config = self._checked(self.config_data())
        if config.user_code and not trust:
            what = "code to run or environment variables to read" if config.references else "code to run"
            raise InputError(f"{self.path} names {what}: {', '.join(config.user_code)}. If you trust it, add --trust.")
        serve(config.user_code)
        return config

    def write_config(self, config: Config) -> None:
        if self.model_file.is_file():  # The record keeps the name of the user's file.
            task = config.task.model_copy(update={"xml": self._recorded()["task"]["xml"]})
            config = config.model_copy(update={"task": task})
        write_text(self.config_file, config.as_yaml())

    def metrics(self) -> list[Row]:
        return read_metrics(self.metrics_file)

    def final_metrics(self) -> list[Row]:
        """Without the rows of an extension that was killed before it saved anything."""
        last = (self.summary().get("iteration") if self.finished else None) or math.inf
        return [row for row in self.metrics() if row["iteration"] <= last]

    def summary(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.summary_file.read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"Cannot read {self.summary_file}: {error}.") from None

    def write_summary(self, summary: dict[str, Any]) -> None:
        write_text(self.summary_file, as_json(summary) + "\n")
