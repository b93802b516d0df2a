"""Hydra finds the chosen file of each group, follows its defaults list, and merges the files at their packages."""

from pathlib import Path
from typing import Any, ClassVar

from hydra import compose, initialize_config_module
from hydra.core.config_store import ConfigStore
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from lit_qd.config_files import MOST_READS, ConfigFiles
from lit_qd.errors import InputError
from lit_qd.settings.keys import Data


class OwnFolder(ConfigSource):
    """A user's group files, read as any config file is.

    OmegaConf would read 010 as 8 and has no limits, so Hydra is given each value as its number in `values`.
    """

    reader: ClassVar[ConfigFiles]
    values: ClassVar[list[Any]]
    paths: ClassVar[int]

    @staticmethod
    def scheme() -> str:
        return "litqd"

    def load_config(self, config_path: str) -> ConfigResult:
        path = self._file(config_path)
        data = self.reader.read(path, config_path.partition("/")[0])
        defaults = data.pop("defaults", None) or []
        # Hydra reads a file once, but visits it by every path that leads there.
        OwnFolder.paths *= max(1, sum(entry != "_self_" for entry in defaults)) if isinstance(defaults, list) else 1
        if OwnFolder.paths > MOST_READS:
            raise InputError(f"With {path}, the config is over the limit of {MOST_READS} files.")
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            header = self._get_header_dict(file.read(512))
        config = OmegaConf.create({"defaults": defaults} | self._numbered(data))
        return ConfigResult(self.provider, self.full_path(), config, header)

    def _numbered(self, value: Any) -> Any:
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return {key: self._numbered(inner) for key, inner in value.items()}
        self.values.append(value)
        return len(self.values) - 1

    def _file(self, config_path: str) -> Path:
        return Path(self.path, self._normalize_file_name(config_path))

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return Path(self.path, config_path).is_dir()

    def is_config(self, config_path: str) -> bool:
        return self._file(config_path).is_file()

    def list(self, config_path: str, results_filter: ObjectType | None) -> Any:
        return sorted(path.stem for path in Path(self.path, config_path).glob("*.yaml"))


Plugins.instance().register(OwnFolder)


def composed(choices: dict[str, str], folder: Path, reader: ConfigFiles) -> Data:
    """From lit_qd's groups, or else those in `folder`."""
    OwnFolder.reader, OwnFolder.values, OwnFolder.paths = reader, [], 1
    defaults = [*({group: name} for group, name in choices.items()), "_self_"]
    search = {"searchpath": [f"{OwnFolder.scheme()}://{folder.resolve()}"]}
    ConfigStore.instance().store("config", {"defaults": defaults, "hydra": search})
    try:
        with initialize_config_module("lit_qd.configs", version_base="1.3"):
            return _with_values(OmegaConf.to_container(compose("config")))
    except RecursionError:
        raise InputError(f"A group file in {folder.resolve()} builds on itself.") from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        raise InputError(str(error).strip().splitlines()[0]) from None


def _with_values(node: Any) -> Any:
    """lit_qd's own group files hold only text."""
    if isinstance(node, dict):
        return {key: _with_values(inner) for key, inner in node.items()}
    return OwnFolder.values[node] if isinstance(node, int) else node
