"""The settings of users' own algorithms and emitters, which can be checked only once their classes are imported."""

from typing import Any

from pydantic import BaseModel

from lit_qd.errors import InputError
from lit_qd.settings.algorithms import CustomAlgorithmSettings
from lit_qd.settings.base import import_object
from lit_qd.settings.checking import check_part
from lit_qd.settings.config import Config


def import_subclass[Kind](path: str, base: type[Kind], key: str) -> type[Kind]:
    kind = import_object(path)
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise InputError(f"{key}: {path} is not a subclass of lit_qd.{base.__name__}.")
    return kind


def import_path(kind: type) -> str:
    """A class that is defined inside a function gets a path that does not import, so resuming it is refused."""
    return f"{kind.__module__}.{kind.__name__}"


def own_settings(kind: Any, config: Config) -> tuple[Config, Any]:
    """The config that a run of this algorithm records, and the algorithm's checked settings.

    A user's subclass is recorded by its own path, with every default spelled out, so that it resumes as itself.
    """
    chosen, model = config.algorithm, getattr(kind, "Settings", None)
    if kind.__module__.startswith("lit_qd.") and type(chosen) is model:
        return config, chosen
    if model is None:
        raise InputError(f"{kind.__name__} needs a `Settings` class, as lit_qd.ArchiveSearch and its like have.")
    settings = check_part(model, chosen.model_dump(exclude={"name", "factory"}), "algorithm")
    try:
        settings.require_fit(config.learner and config.learner.name, config.trainer.ranks)
    except ValueError as error:
        raise InputError(f"{error}.") from None
    path = chosen.factory if isinstance(chosen, CustomAlgorithmSettings) else ""
    if not path or (path != import_path(kind) and import_object(path) is not kind):
        path = import_path(kind)
    recorded = CustomAlgorithmSettings(factory=path, **settings.model_dump(mode="json", exclude={"name"}))
    return config.model_copy(update={"algorithm": recorded}), settings


def with_emitter_settings(config: Config, model: type[BaseModel]) -> tuple[Config, BaseModel]:
    """The same for the emitter that the config names."""
    algorithm: Any = config.algorithm
    settings = check_part(model, algorithm.emitter_settings, "algorithm.emitter_settings")
    recorded = algorithm.model_copy(update={"emitter_settings": settings.model_dump(mode="json")})
    return config.model_copy(update={"algorithm": recorded}), settings
