"""Resolves `${...}` in plain data, with OmegaConf's grammar.

OmegaConf's own containers take no None or date as a key, resolve a value anew at each use, so that a short file
can fill the memory, and forget which text came from the environment.
"""

import os
import re
import time
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any

from lit_qd.errors import InputError, keep_secret
from lit_qd.settings.yaml_text import MOST_LEVELS, MOST_VALUES, TOO_DEEP, TOO_LARGE, text_size

Place = tuple[Any, ...]
KWARGS: Place = ("task", "kwargs")
MOST_CHARACTERS = 20_000
"""In all texts that hold an interpolation. OmegaConf's parser is slow."""

_REFERENCE = re.compile(r"\$\{\s*oc\.env\s*:")
_NONCE = os.urandom(4).hex()
_MARK = re.compile(rf"<{_NONCE}:(\d+)>")


def is_reference(value: Any) -> bool:
    """In `task.kwargs`, text that names an environment variable is a template, and any other text is itself."""
    return isinstance(value, str) and bool(_REFERENCE.search(value))


def escaped(text: str) -> str:
    """What resolves to `text`."""
    return re.sub(r"(?<!\\)(\\*)\$\{", lambda match: match[1] * 2 + r"\${", text)


def map_texts(data: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(data, dict):
        return {key: map_texts(value, change) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return type(data)(map_texts(item, change) for item in data)
    return change(data) if isinstance(data, str) else data


def as_written(saved: dict[str, Any]) -> dict[str, Any]:
    """What resolves to a config that was resolved before."""
    data = map_texts(saved, escaped)
    if isinstance(saved.get("task"), dict) and "kwargs" in saved["task"]:
        data["task"]["kwargs"] = map_texts(saved["task"]["kwargs"], lambda t: t if is_reference(t) else escaped(t))
    return data


def interpolated(data: dict[str, Any], reveal: bool = False) -> dict[str, Any]:
    """Unless it is to `reveal` them, what `task.kwargs` takes from the environment stays a reference."""
    resolver = _Resolver(data, reveal)
    try:
        return resolver.finished(resolver.value(()), ())
    except RecursionError:
        raise InputError(f"Interpolations are {TOO_DEEP}.") from None


class _Resolver:
    """Until the end, text from the environment is a mark that holds its number in `hidden`."""

    def __init__(self, data: dict[str, Any], reveal: bool) -> None:
        self.data, self.reveal = data, reveal
        self.hidden: list[tuple[str, Any, bool]] = []  # the reference, its value, and whether kwargs asked for it
        self.known: dict[Place, Any] = {}
        self.pending: list[Place] = []
        self.size = self.characters = 0

    def value(self, place: Place) -> Any:
        if place in self.pending:
            raise self._error("refers to itself")
        if place not in self.known:
            self.pending.append(place)
            value = self.data
            for key in place:
                value = value[key]
            if isinstance(value, dict):
                value = {key: self.value((*place, key)) for key in value}
            elif isinstance(value, list | tuple):
                value = type(value)(self.value((*place, index)) for index in range(len(value)))
            elif isinstance(value, str) and "${" in value:
                value = self._parsed(value)
                if place[:2] != KWARGS and place[0] != "logger":
                    value = self._revealed(value)
            self.known[self.pending.pop()] = value
        return self.known[place]

    def finished(self, value: Any, place: Place) -> Any:
        if place == KWARGS:
            return map_texts(value, self._revealed if self.reveal else self._stored)
        if isinstance(value, dict) and place in ((), KWARGS[:1]):
            return {key: self.finished(inner, (*place, key)) for key, inner in value.items()}
        return self._revealed(value, secrets=False)

    def _error(self, words: str) -> InputError:
        return InputError(f"{'.'.join(map(str, self.pending[-1]))}: {words}.")

    def _parsed(self, text: str, *rule: str) -> Any:
        from omegaconf.errors import OmegaConfBaseException
        from omegaconf.grammar_parser import parse
        from omegaconf.grammar_visitor import GrammarVisitor

        self.characters += len(text)
        if self.characters > MOST_CHARACTERS:
            raise self._error(f"texts with interpolations are over the limit of {MOST_CHARACTERS:,} characters")
        if max(accumulate((letter in "[{") - (letter in "]}") for letter in text)) > MOST_LEVELS:
            raise self._error(TOO_DEEP)
        try:
            return GrammarVisitor(lambda key, _: self._selected(key), self._called, None).visit(parse(text, *rule))
        except OmegaConfBaseException as error:
            raise self._error(str(error).splitlines()[0]) from None

    def _selected(self, key: str, *default: Any) -> Any:
        key = self._revealed(key)
        dots = len(key) - len(key.lstrip("."))
        parts = [*(self.pending[-1][:-dots] if dots else ()), *re.findall(r"[^.\[\]]+", key)]
        place, node, written = KWARGS[:0], self.data, True
        for part in parts:
            if written and isinstance(node, str):
                node, written = self.value(place), False
            keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list | tuple) else ()
            found = [part] if part in keys else [own for own in keys if str(own) == part]
            if not found and default:
                return default[0]
            if not found:
                raise self._error(f"Interpolation key {key!r} not found")
            place, node = (*place, found[0]), node[found[0]]
        return self._counted(self.value(place) if written else node, 0)

    def _counted(self, value: Any, level: int) -> Any:
        self.size += text_size(value) if isinstance(value, str) else 1
        if self.size > MOST_VALUES or level > MOST_LEVELS:
            raise self._error(TOO_LARGE if self.size > MOST_VALUES else TOO_DEEP)
        if isinstance(value, dict | list | tuple):
            for inner in [*value, *value.values()] if isinstance(value, dict) else value:
                self._counted(inner, level + 1)
        return value

    def _called(self, name: str, args: tuple[Any, ...], args_str: tuple[str, ...]) -> Any:
        if name == "oc.select" and args and isinstance(args[0], str):
            return self._selected(args[0], *args[1:2] or [None])
        values = self._revealed(args)
        try:
            value = self._counted(self._function(name)(*values), 0)
        except (TypeError, AttributeError) as error:
            raise self._error(f"${{{name}:...}} cannot take these arguments: {error}") from None
        from_environment = name == "oc.env" and values[0] in os.environ
        if not (from_environment or values != args):
            return value
        secret = self.pending[-1][:2] == KWARGS
        reference = f"${{{name}:{','.join(map(self._argument, args))}}}"
        if secret:
            map_texts(value, partial(keep_secret, stand_in=reference))
        self.hidden.append((self._counted(reference, 0), value, secret))
        return f"<{_NONCE}:{len(self.hidden) - 1}>"

    def _function(self, name: str) -> Callable[..., Any]:
        own: dict[str, Callable[..., Any]] = {
            "oc.env": self._environment,
            "oc.decode": lambda text: text and self._parsed(text, "singleElement", "VALUE_MODE"),
            "oc.dict.keys": lambda key: list(self._selected(key).keys()),
            "oc.dict.values": lambda key: list(self._selected(key).values()),
            "now": time.strftime,
        }
        if name.startswith("oc.") and name not in own:
            raise self._error(f"{name} is not supported; use oc.select or one of {', '.join(own)}")
        return own.get(name) or partial(_registered, name)

    def _environment(self, name: str, *default: Any) -> str | None:
        if name not in os.environ and not default:
            raise self._error(f"the environment variable {name} is not set")
        return os.environ[name] if name in os.environ else None if default[0] is None else str(default[0])

    def _revealed(self, data: Any, secrets: bool = True) -> Any:
        def shown(mark: re.Match[str]) -> Any:
            reference, value, secret = self.hidden[int(mark[1])]
            return self._counted(value if secrets or not secret else reference, 0)

        def change(text: str) -> Any:
            whole = _MARK.fullmatch(text)
            return shown(whole) if whole else _MARK.sub(lambda mark: str(shown(mark)), text)

        return map_texts(data, change) if self.hidden else data

    def _stored(self, text: str) -> str:
        return self._template(text) if is_reference(text) or (self.hidden and _MARK.search(text)) else text

    def _template(self, text: str, quote: str = "") -> str:
        *pieces, last = _MARK.split(text)
        parts = []
        for index, piece in enumerate([*pieces, last]):
            if index % 2:
                parts.append(self.hidden[int(piece)][0])
                continue
            # Backslashes are escapes only before an interpolation or a quote.
            piece = re.sub(r"(\\*)'", r"\1\1\\'", escaped(piece)) if quote else escaped(piece)
            parts.append(piece + "\\" * (len(piece) - len(piece.rstrip("\\"))) * bool(quote or index < len(pieces)))
        return quote + "".join(parts) + quote

    def _argument(self, value: Any) -> str:
        if isinstance(value, list):
            return f"[{','.join(map(self._argument, value))}]"
        if isinstance(value, dict):
            return "{" + ",".join(f"{key}:{self._argument(inner)}" for key, inner in value.items()) + "}"
        if not isinstance(value, str):
            return "null" if value is None else str(value)
        bare = re.fullmatch(r"(?!(?i:null|true|false|inf|nan)$)[A-Za-z_]\w*", value, re.ASCII) or _MARK.fullmatch(value)
        return self._template(value, quote="" if bare else "'")


def _registered(name: str, *arguments: Any) -> Any:
    """Calls a resolver that the user's script has given to OmegaConf."""
    from omegaconf import OmegaConf

    call = f"${{{name}:{','.join(f'${{arguments.{index}}}' for index in range(len(arguments)))}}}"
    config: Any = OmegaConf.create({"arguments": map_texts(list(arguments), escaped), "value": call})
    return config.value if not OmegaConf.is_config(config.value) else OmegaConf.to_object(config.value)
