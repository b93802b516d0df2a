"""A task laid over another, which it leaves as it was."""

from typing import Any

from torch import nn

from lit_qd.tasks.base import Task


class Wrapper(Task):
    """All that a subclass does not declare is the inner task's."""

    def __init__(self, inner: Task) -> None:
        nn.Module.__init__(self)
        self.inner = inner

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name == "inner" or name.startswith("_"):
                raise
            return getattr(self.inner, name)


def _forwarded(name: str) -> property:
    return property(lambda self: getattr(self.inner, name), lambda self, value: setattr(self.inner, name, value))


# `__getattr__` is not asked for what `Task` has a default for. These two follow from other attributes.
for _name in vars(Task).keys() - {"observation_size", "require_room_for"}:
    if not _name.startswith("_"):
        setattr(Wrapper, _name, _forwarded(_name))
