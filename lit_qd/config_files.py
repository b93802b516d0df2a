"""Finds presets and config files, and reads them within limits that hold for all of a config's files together."""

import difflib
from importlib.resources import files
from pathlib import Path

from lit_qd.errors import InputError
from lit_qd.runs.folder import RunFolder
from lit_qd.settings.keys import TEXT_KEYS, Data, nested
from lit_qd.settings.yaml_text import MOST_VALUES, TOO_LARGE, read_yaml, text_size

CONFIGS = Path(str(files("lit_qd.configs")))
MOST_READS = 64


def options(group: str, root: Path = CONFIGS) -> list[str]:
    """The files of a Hydra group; presets are the group `experiment`."""
    names = (path.relative_to(root / group).with_suffix("") for path in (root / group).rglob("*.yaml"))
    return [name.as_posix() for name in sorted(names, key=lambda name: (len(name.parts), name))]


def find(source: str, folder: Path) -> Path:
    """A preset, a file with or without its suffix, or a run's config. `experiment/NAME` prefers the preset."""
    name, presets = source.lstrip("/").removeprefix("experiment/"), options("experiment")
    paths = [folder / Path(spelling).expanduser() for spelling in (source, name)[: 1 + ("experiment/" in source)]]
    own = [file for path in paths for suffix in ("", ".yaml", ".yml") if (file := Path(f"{path}{suffix}")).is_file()]
    if source in presets and own:
        raise InputError(f"{source} is both a preset and a file. Write experiment/{source} or {own[0].name}.")
    if name in presets:
        return CONFIGS / "experiment" / f"{name}.yaml"
    for file in (*own, RunFolder(paths[0]).config_file):
        if file.is_file():
            return file
    close = [] if paths[0].suffix else difflib.get_close_matches(name.lower(), presets, n=1)
    hint = f" Did you mean {close[0]}?" if close else " `lit-qd list` shows the presets."
    raise InputError(f"There is no file or preset named {source}.{hint}")


class ConfigFiles:
    def __init__(self) -> None:
        self.reads = self.size = 0
        self.known: dict[Path, Data] = {}

    def read(self, path: Path, place: str = "") -> Data:
        """The file holds the keys of `place`."""
        self.reads += 1
        if self.reads > MOST_READS:
            raise InputError(f"{path} builds on itself, or the config is over the limit of {MOST_READS} files.")
        if path not in self.known:
            self.known[path] = nested(read_yaml(path, TEXT_KEYS, place), str(path), place)
        self.size += text_size(str(self.known[path]))
        if self.size > MOST_VALUES:
            raise InputError(f"With {path}, the config is {TOO_LARGE}.")
        return dict(self.known[path])
