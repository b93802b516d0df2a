"""Reading and writing checkpoints: atomic, and never through unrestricted pickle."""

import pickle
import zipfile
import zlib
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.plugins import TorchCheckpointIO

from lit_qd.errors import InputError
from lit_qd.migrations import FORMAT_VERSION, upgraded_checkpoint
from lit_qd.runs.files import replacing
from lit_qd.runs.policies import require_version


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        # torch.load does not look at the archive's checksums.
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                raise zipfile.BadZipFile
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(f"{path} holds objects other than tensors and plain data, so it was not loaded.") from None
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError):
        raise InputError(f"{path} is truncated, damaged or not a checkpoint.") from None
    own = checkpoint.get("lit_qd") if isinstance(checkpoint, dict) else None
    require_version(own.get("format_version") if isinstance(own, dict) else None, FORMAT_VERSION, path)
    try:
        return upgraded_checkpoint(checkpoint)
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {type(error).__name__}: {error}.") from None


def first_difference(saved: Any, current: Any, key: str = "") -> str | None:
    """Where two configs differ. A key that only one has belongs to another release, and is no difference."""
    if not (isinstance(saved, dict) and isinstance(current, dict)):
        return None if saved == current else f"{key} was {saved!r:.80} and is now {current!r:.80}"
    shared = sorted((name for name in saved if name in current), key=lambda name: name != "name")
    differences = (first_difference(saved[name], current[name], f"{key}.{name}".lstrip(".")) for name in shared)
    return next(filter(None, differences), None)


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own moves the file in from the temp folder, which is not atomic, and hides a failure."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with replacing(Path(path)) as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:
                # torch reports a failed write as a failure to close its archive.
                raise error.__context__ or error from None

    def load_checkpoint(self, path: Any, map_location: Any = None, weights_only: bool | None = None) -> dict[str, Any]:
        return read_checkpoint(Path(path))
