"""Reading a user's MJCF file, and packing it with its includes and meshes into the one file that a run keeps."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mujoco

from lit_qd.errors import InputError

PACKED = ".mjz"


def read_model(name: str) -> mujoco.MjSpec:
    path = Path(name).expanduser()
    if not path.is_file():
        folder = path if path.is_dir() else path.parent
        near = ", ".join(str(file) for file in sorted(folder.glob("*.xml"))[:20])
        problem = f"{name!r} is a folder" if path.is_dir() else f"there is no file {path}"
        raise InputError(f"task.xml: {problem}.{f' The folder has {near}.' * bool(near)}")
    with loading(name):
        if path.suffix in (".xml", ".urdf", ".zip", PACKED):
            return mujoco.MjSpec.from_file(str(path.absolute()))
        # MuJoCo goes by the suffix, so a file such as robot.mjcf is given to it under another name.
        alias = f"{path.absolute()}.xml"
        return mujoco.MjSpec.from_file(alias, include={alias: path.read_bytes()})


def packed_model(name: str) -> bytes:
    """MuJoCo's own archive. The model is saved as it was written, so it compiles to the same numbers."""
    if Path(name).suffix == PACKED:
        return Path(name).expanduser().read_bytes()
    spec = read_model(name)
    spec.compiler.savecompiled = False
    with loading(name), tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, f"model{PACKED}")
        spec.encode(str(archive), spec.compile())
        return archive.read_bytes()


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Reports MuJoCo's refusal of a file under its name, and hides its warnings."""
    try:
        with quietly(), warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    except InputError:
        raise
    except (ValueError, OSError, mujoco.FatalError) as error:
        raise InputError(f"MuJoCo cannot load {name}: {' '.join(str(error).split())}") from None


@contextmanager
def quietly() -> Iterator[None]:
    """MuJoCo prints nothing inside, and its log file stays off for good."""
    config = mujoco.MjLogConfig.get()
    to_console = config.logto_console
    config.logto_file = config.logto_console = False
    config.set()
    try:
        yield
    finally:
        config.logto_console = to_console
        config.set()
