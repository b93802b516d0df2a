"""A run's folder. Nothing here imports torch, or runs anything that a folder names."""

import json
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from lit_qd.errors import InputError
from lit_qd.migrations import upgraded_config
from lit_qd.runs.files import write_text, writing
from lit_qd.runs.metrics import Row, read_metrics
from lit_qd.settings.checking import check, read_yaml
from lit_qd.settings.config import Config


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.config_file = self.path / "config.yaml"
        self.metrics_file = self.path / "metrics.csv"
        self.summary_file = self.path / "summary.json"
        self.policies_file = self.path / "policies.safetensors"
        self.checkpoint_file = self.path / "checkpoints" / "last.ckpt"
        self.report_file = self.path / "report.html"
        self.plots = self.path / "plots"
        self._lock = FileLock(self.path / ".lock", blocking=False)

    @classmethod
    def open(cls, path: str | Path) -> "RunFolder":
        folder = cls(path)
        if not folder.config_file.is_file():
            raise InputError(f"{path} is not a run folder: it has no config.yaml.")
        return folder

    @classmethod
    def create(cls, path: str | Path, config: Config) -> "RunFolder":
        folder = cls(path)
        folder.require_unused()
        with folder.locked():
            folder.require_unused()
            folder.write_config(config)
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
        with writing(self.path):
            try:
                self._lock.acquire()
            except Timeout:
                raise InputError(f"Another process is writing {self.path}.") from None
        try:
            yield
        finally:
            self._lock.release()

    @property
    def has_results(self) -> bool:
        """Tells a run from a folder that merely holds a user's own config.yaml."""
        results = (self.metrics_file, self.policies_file, self.checkpoint_file, self.summary_file)
        return self.config_file.is_file() and any(path.exists() for path in results)

    @property
    def finished(self) -> bool:
        """Whether the run has spent its budget."""
        return self.summary_file.is_file()

    def config(self) -> Config:
        data = read_yaml(self.config_file)
        try:
            return check(upgraded_config(data))
        except InputError as error:
            raise InputError(f"{self.config_file} is not a config that this lit_qd can read. {error}") from None

    def trusted_config(self, trust: bool) -> Config:
        """The config, for a command that will build its task and so run any code that it names."""
        config = self.config()
        if config.user_code and not trust:
            raise InputError(
                f"{self.path} names code to run: {', '.join(config.user_code)}. If you trust it, add --trust."
            )
        return config

    def write_config(self, config: Config) -> None:
        write_text(self.config_file, yaml.safe_dump(config.plain(), sort_keys=False, allow_unicode=True))

    def metrics(self) -> list[Row]:
        return read_metrics(self.metrics_file)

    def summary(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.summary_file.read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"Cannot read {self.summary_file}: {error}.") from None

    def write_summary(self, summary: dict[str, Any]) -> None:
        valid = {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in summary.items()
        }
        write_text(self.summary_file, json.dumps(valid, indent=2) + "\n")
