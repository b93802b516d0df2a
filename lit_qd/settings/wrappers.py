"""Gymnasium wrappers, as a config lists them."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from lit_qd.settings.base import Settings
from lit_qd.settings.kwargs import Kwargs

STOCK = "gymnasium.wrappers."


class WrapperSettings(Settings):
    name: Annotated[str, Field(pattern=r"^\w+([.:]\w+)*$")]
    """One of Gymnasium's, or `my_module.Mine`."""
    kwargs: Kwargs = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, entry: Any) -> Any:
        """`Name`, `Name: {key: value}`, `{name: Name, key: value}` and `{name: Name, kwargs: {key: value}}`."""
        if isinstance(entry, str):
            return {"name": entry}
        if not isinstance(entry, dict):
            return entry
        if "name" in entry:
            beside = {key: value for key, value in entry.items() if key != "name"}
            return {"name": entry["name"], "kwargs": (beside["kwargs"] or {}) if [*beside] == ["kwargs"] else beside}
        if len(entry) != 1:
            raise ValueError("should be a list with one wrapper an entry, as `Name` or `Name: {argument: value}`")
        ((name, kwargs),) = entry.items()
        return {"name": name, "kwargs": {} if kwargs is None else kwargs}

    @property
    def stock_name(self) -> str | None:
        """Its name in `gymnasium.wrappers`, unless it is from elsewhere."""
        name = self.name.replace(":", ".").removeprefix(STOCK)
        return None if "." in name else name

    @property
    def needs_trust(self) -> bool:
        return self.stock_name in (None, "RecordVideo")  # which writes files


def _listed(value: Any) -> Any:
    return () if value is None else [value] if isinstance(value, str | dict) else value


Wrappers = Annotated[tuple[WrapperSettings, ...], BeforeValidator(_listed)]
