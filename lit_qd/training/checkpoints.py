"""Reading and writing checkpoints: atomic, and never through unrestricted pickle."""

import mmap
import pickle
import sys
import zipfile
import zlib
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.plugins import TorchCheckpointIO
from torch.utils._pytree import MappingKey, tree_map_with_path

from lit_qd.errors import InputError
from lit_qd.machine import installed_memory
from lit_qd.migrations import FORMAT_VERSION, upgraded_checkpoint
from lit_qd.runs.files import replacing
from lit_qd.runs.policies import require_version
from lit_qd.settings.yaml_text import parse_yaml


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        # torch.load does not look at the archive's checksums.
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                raise zipfile.BadZipFile
        checkpoint = _load(path)
    except pickle.UnpicklingError:
        raise InputError(f"{path} holds objects other than tensors and plain data, so it was not loaded.") from None
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError:
        raise InputError(f"{path} is truncated, damaged or not a checkpoint.") from None
    return upgraded(checkpoint, path)


def upgraded(checkpoint: Any, path: Path, fresh: dict[str, Any] | None = None) -> dict[str, Any]:
    """With its config parsed. Given the `fresh` state of the module that will load it, its own is upgraded too."""
    own = checkpoint.get("lit_qd") if isinstance(checkpoint, dict) else None
    require_version(own.get("format_version") if isinstance(own, dict) else None, FORMAT_VERSION, path)
    try:
        if isinstance(text := checkpoint["lit_qd"]["config"], str):
            checkpoint["lit_qd"]["config"] = parse_yaml(text.encode(), str(path), saved=True)
        return upgraded_checkpoint(checkpoint, fresh)
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {type(error).__name__}: {error}.") from None


def _load(path: Path) -> Any:
    """Replay rows stay mapped from the file, since they may be larger than memory. All else is copied."""
    # Linux refuses a private map that memory could not hold, and a shared one needs write permission.
    large = sys.platform != "win32" and path.stat().st_size > installed_memory().size // 2
    with torch.serialization.set_default_mmap_options(mmap.MAP_SHARED) if large else nullcontext():
        checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=True)

    def copied(keys: tuple[Any, ...], leaf: Any) -> Any:
        stays = keys[:2] == (MappingKey("lit_qd"), MappingKey("replays")) and keys[-1] == MappingKey("rows")
        return leaf.clone() if isinstance(leaf, torch.Tensor) and not stays else leaf

    return tree_map_with_path(copied, checkpoint)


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
