"""YAML to plain data and back, exactly and within limits. Nothing in it is resolved or run."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from lit_qd.errors import InputError

MOST_BYTES = 1_000_000
MOST_VALUES = 100_000
MOST_LEVELS = 32
TOO_LARGE = f"over the limit of {MOST_VALUES:,} values (ten characters count as one), with every reference written out"
TOO_DEEP = f"nested deeper than the limit of {MOST_LEVELS} levels"

_INT, _FLOAT, _TEXT, _NULL, _TUPLE = (
    f"tag:yaml.org,2002:{name}" for name in ("int", "float", "str", "null", "python/tuple")
)
_PASTED_SPACE = re.compile(rb"(?m)^[ -]*(\xc2\xa0[\xc2\xa0 -]*[\w.]+:|[\w.]+:\xc2\xa0)")
"""A non-breaking space before or after a key, as in text from a web page."""


def text_size(text: str) -> int:
    """In values."""
    return 1 + len(text) // 10


class _SavedLoader(yaml.CSafeLoader):
    """For a run's config.yaml, where text is quoted only if YAML 1.1 would misread it."""

    def construct_yaml_int(self, node: yaml.ScalarNode) -> int:
        digits = node.value.replace("_", "")
        if len(digits) > 100:
            raise _problem("a whole number has at most 100 digits; quote it to make it text", node)
        return int(digits, 10 if digits.lstrip("+-").isdecimal() else 0)

    def construct_tuple(self, node: yaml.SequenceNode) -> tuple[Any, ...]:
        return tuple(self.construct_sequence(node, deep=True))


class _Loader(_SavedLoader):
    """For what people write, with YAML 1.2's numbers: 010 is ten, and 12:30 is text."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag not in (_INT, _FLOAT)]
        for first, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_list(dumper: _Dumper, items: list[Any] | tuple[Any, ...]) -> yaml.Node:
    tag = _TUPLE if isinstance(items, tuple) else dumper.DEFAULT_SEQUENCE_TAG
    return dumper.represent_sequence(tag, items, flow_style=all(isinstance(item, int | float) for item in items))


_Dumper.add_representer(list, _represent_list)
_Dumper.add_representer(tuple, _represent_list)
_Dumper.add_implicit_resolver(_NULL, re.compile("None$"), ["N"])  # as an override reads it
_SavedLoader.add_constructor(_INT, _SavedLoader.construct_yaml_int)
_SavedLoader.add_constructor(_TUPLE, _SavedLoader.construct_tuple)
for _tag, _pattern, _classes in (
    (_INT, r"\d[\d_]*|0x[\da-fA-F_]+|0o[0-7_]+|0b[01_]+", (_Loader, _Dumper)),
    (_FLOAT, r"\d[\d_]*\.[\d_]*|\.\d[\d_]*|\.(inf|Inf|INF|nan|NaN|NAN)", (_Loader, _Dumper)),
    (_FLOAT, r"(\d[\d_]*(\.[\d_]*)?|\.\d[\d_]*)[eE][-+]?\d+", (_Loader, _Dumper, _SavedLoader)),
):
    for _class in _classes:  # The dumper quotes any text that matches.
        _class.add_implicit_resolver(_tag, re.compile(rf"[-+]?({_pattern})$", re.ASCII), list("-+.0123456789"))


def dump_yaml(data: Any, one_line: bool = False) -> str:
    layout: dict[str, Any] = {"default_flow_style": True, "width": MOST_BYTES} if one_line else {}
    text = yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, **layout)
    return str(text.removesuffix("...\n").strip() if one_line else text)


def parse_yaml(text: bytes, source: str, text_keys: Collection[str] = (), place: str = "", saved: bool = False) -> Any:
    """Values of the dotted `text_keys` stay as they are written. The document is the value of the key `place`."""
    if len(text) > MOST_BYTES:
        raise InputError(f"{source} is over the limit of {MOST_BYTES:,} bytes of YAML.")
    if not saved and (space := _PASTED_SPACE.search(text)):
        line = len(text[: space.end()].splitlines())
        raise InputError(f"{source}, line {line}: a non-breaking space, where YAML only takes plain ones.")
    loader = (_SavedLoader if saved else _Loader)(text)
    try:
        _require_small(text)
        node = loader.get_single_node()
        return node and loader.construct_document(_checked(node, place, text_keys, loader))
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{source}, {_described(error, text.splitlines())}.") from None
    except yaml.YAMLError:
        raise InputError(f"{source} is not UTF-8 text, or holds a control character.") from None
    except (ValueError, LookupError, AttributeError) as error:  # from a date such as 2020-13-45, or a wrong !!tag
        raise InputError(f"{source}: {error}.") from None


def read_yaml(path: Path, text_keys: Collection[str] = (), place: str = "", saved: bool = False) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = parse_yaml(file.read(MOST_BYTES + 1), str(path), text_keys, place, saved)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not isinstance(data, dict):
        raise InputError(f"{path} should hold keys with values, such as `seed: 1`.")
    return data


def _described(error: yaml.MarkedYAMLError, lines: list[bytes]) -> str:
    number = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines))
    line = lines[number - 1].decode(errors="replace")
    if re.match(r" *\t", line):
        return f"line {number}: a tab, where YAML only takes spaces"
    if "cannot start any token" in str(error.problem) and error.problem_mark:
        return f"line {number}: {line[error.problem_mark.column :][:1]!r} cannot start a value; remove it or add quotes"
    return f"line {number}: {', '.join(filter(None, (error.context, error.problem)))}"


def _problem(words: str, where: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=words, problem_mark=where.start_mark)


def _require_small(text: bytes) -> None:
    """From the parser's events, so that nothing large or deep is ever built."""
    anchored: dict[str | None, tuple[int, int]] = {}  # size and height
    unclosed: list[tuple[str | None, int]] = []  # anchor, and the size before it
    size, heights = 0, [0]
    for event in yaml.parse(text, yaml.CSafeLoader):
        height = 0
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, size))
            heights.append(0)
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, before), height = unclosed.pop(), heights.pop() + 1
            anchored[anchor] = size - before, height
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = text_size(event.value), 0
            size += text_size(event.value)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor in dict(unclosed):
                raise _problem(f"*{event.anchor} is inside itself, so it is {TOO_DEEP}", event)
            more, height = anchored.get(event.anchor, (0, 0))
            size += more
        heights[-1] = max(heights[-1], height)
        if size > MOST_VALUES or len(unclosed) + height > MOST_LEVELS:
            raise _problem(TOO_LARGE if size > MOST_VALUES else TOO_DEEP, event)


def _checked(node: yaml.Node, place: str, text_keys: Collection[str], loader: _SavedLoader) -> yaml.Node:
    """A copy with no duplicate key, since an alias may be text in one place and a number in another."""
    if isinstance(node, yaml.ScalarNode):
        return yaml.ScalarNode(_TEXT, node.value) if place in text_keys and node.tag != _NULL else node
    if isinstance(node, yaml.SequenceNode):
        items = [_checked(item, place, text_keys, loader) for item in node.value]
        return yaml.SequenceNode(node.tag, items, node.start_mark)
    pairs, seen = [], set()
    for key, value in node.value:
        merges = key.tag == "tag:yaml.org,2002:merge"
        name = key.value if isinstance(key, yaml.ScalarNode) else "?"
        if isinstance(key, yaml.ScalarNode) and not merges:
            if (meaning := loader.construct_object(key)) in seen:
                raise _problem(f"duplicate key {name}", key)
            seen.add(meaning)
        pairs.append((key, _checked(value, place if merges else f"{place}.{name}".lstrip("."), text_keys, loader)))
    return yaml.MappingNode(node.tag, pairs, node.start_mark)
