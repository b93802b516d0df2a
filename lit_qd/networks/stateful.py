"""Modules whose plain attributes travel with their checkpoints."""

import dis
import inspect
from collections.abc import Callable
from pathlib import PurePath
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from lit_qd.errors import InputError
from lit_qd.settings.base import Settings

NUMPY = "as NumPy"


class Stateful(nn.Module):
    """lit_qd's classes name what they keep in `saved`: plain data or CPU tensors.

    A user's subclass needs no list. Whatever its methods assign to `self` is saved, and its tensors move with the
    module, so that a forgotten attribute cannot make a resumed run differ.
    """

    saved: ClassVar[list[str]] = []

    _users_device = torch.device("cpu")

    def __init__(self) -> None:
        super().__init__()
        for name in _assigned(type(self)):
            if inspect.isfunction(getattr(nn.Module, name, None)):
                raise InputError(f"{type(self).__name__} sets self.{name}, which is a method of nn.Module. Rename it.")

    def get_extra_state(self) -> dict[str, Any]:
        state = {name: getattr(self, name) for name in _declared(type(self))}
        for name, value in self._users_attributes().items():
            try:
                state[name] = _stored(value)
            except TypeError as error:
                if not name.startswith("_"):
                    raise InputError(
                        f"A checkpoint cannot hold the {error} in {type(self).__name__}.{name}. Keep state in tensors, "
                        f"arrays, numbers, text, lists and dicts. If __init__ makes it again, name it _{name}."
                    ) from None
        return state

    def set_extra_state(self, state: dict[str, Any]) -> None:
        declared = _declared(type(self))
        for name in declared:
            setattr(self, name, state[name])
        for name in (state.keys() & _assigned(type(self))).difference(declared):
            if hasattr(present := getattr(self, name, None), "load_state_dict"):
                present.load_state_dict(state[name])  # type: ignore[union-attr]
            else:
                setattr(self, name, _restored(state[name], self._users_device))

    def _users_attributes(self) -> dict[str, Any]:
        """Parameters, buffers and sub-modules are not among `vars`, and torch saves those."""
        names = _assigned(type(self)).difference(_declared(type(self)))
        return {name: value for name, value in vars(self).items() if name in names and not _is_fixed(value)}

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        vars(self).update(tree_map_only(Tensor, fn, self._users_attributes()))
        self._users_device = fn(torch.zeros(0)).device
        return super()._apply(fn, recurse)


def _declared(kind: type) -> list[str]:
    return [name for base in kind.__mro__ for name in vars(base).get("saved", ())]


def _assigned(kind: type) -> frozenset[str]:
    """The attributes that the methods of a user's classes assign to."""
    own = [base for base in kind.__mro__ if issubclass(base, Stateful) and not base.__module__.startswith("lit_qd.")]
    methods = [inspect.unwrap(each) for base in own for each in vars(base).values() if inspect.isfunction(each)]
    stores = {step.argval for method in methods for step in dis.get_instructions(method) if step.opname == "STORE_ATTR"}
    return frozenset(stores - {"config", "settings", "search", "replay", "callbacks"})


def _is_fixed(value: Any) -> bool:
    """Functions, settings and the like, which `__init__` gives again."""
    frozen = getattr(getattr(value, "__dataclass_params__", None), "frozen", False)
    return frozen or callable(value) or isinstance(value, Settings | PurePath | torch.device | torch.dtype)


def _stored(value: Any) -> Any:
    """As what `torch.load(weights_only=True)` takes. A TypeError names what has no such form."""
    if isinstance(value, np.ndarray | np.generic):
        return {NUMPY: torch.from_numpy(np.array(value))}
    if isinstance(value, Tensor):
        return value.detach().to("cpu", copy=True)
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) in (list, tuple):
        return type(value)(map(_stored, value))
    if type(value) is dict:
        return {_stored(key): _stored(inner) for key, inner in value.items()}
    if hasattr(value, "load_state_dict"):
        return value.state_dict()
    raise TypeError(type(value).__name__)


def _restored(value: Any, device: torch.device) -> Any:
    if isinstance(value, dict):
        if value.keys() == {NUMPY}:
            return value[NUMPY].numpy()[()]
        return {key: _restored(inner, device) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_restored(inner, device) for inner in value)
    return value.to(device) if isinstance(value, Tensor) else value
