"""Arguments that several commands take."""

from argparse import Action, ArgumentError, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lit_qd.errors import InputError
from lit_qd.runs.folder import RunFolder

if TYPE_CHECKING:
    from lit_qd.runs.policies import Policies

LARGEST = 2**32 - 1


def whole_number(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= LARGEST):
            raise ArgumentTypeError(f"should be a whole number from {least} to {LARGEST:,}, not {text!r}")
        return int(text)

    return parse


def add_run(parser: ArgumentParser, plays: bool = False) -> None:
    """`plays`: whether the command builds the run's task and plays episodes."""
    parser.add_argument("folder", metavar="RUN", help="a run folder")
    if plays:
        changes = "changes to the task, such as task.gravity_scale=2"
        # Extended, since those that follow --descriptor are there already.
        parser.add_argument("overrides", action="extend", nargs="*", metavar="task.KEY=VALUE", help=changes)
        parser.add_argument("--seed", type=whole_number(0), default=0, metavar="N", help="for the episodes (default 0)")
        parser.add_argument("--trust", action="store_true", help="run the code that the run names")


def add_policy_choice(parser: ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("--best", action="store_true", help="the policy with the highest fitness")
    choice.add_argument("--member", type=whole_number(0), metavar="I", help="a member or elite, numbered from 0")
    choice.add_argument(
        "--descriptor", action=_Numbers, nargs="+", metavar="X", help="the policy nearest this descriptor"
    )


class _Numbers(Action):
    """They end where the overrides begin."""

    def __call__(self, parser: ArgumentParser, arguments: Namespace, words: Any, option: str | None = None) -> None:
        ends = [at for at, word in enumerate(words) if at and "=" in word and hasattr(arguments, "overrides")]
        if ends:
            words, arguments.overrides = words[: ends[0]], [*(arguments.overrides or ()), *words[ends[0] :]]
        try:
            setattr(arguments, self.dest, [float(word) for word in words])
        except ValueError:
            raise ArgumentError(self, f"should be numbers, not {' '.join(words)!r}") from None


def chosen_index(arguments: Namespace, policies: Policies) -> int:
    if arguments.best:
        return policies.best_index()
    if arguments.descriptor:
        return policies.nearest_index(arguments.descriptor)
    if arguments.member >= len(policies):
        raise InputError(f"There is no policy {arguments.member}: the run has {len(policies)}, numbered from 0.")
    return int(arguments.member)


def output_file(text: str, *suffixes: str, option: str = "--out") -> Path:
    """Refuses a file that is part of a run."""
    path = Path(text)
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise InputError(f"{option} should name a {' or '.join(suffixes)} file, not {text}.")
    for run in map(RunFolder, path.parent.resolve().joinpath(path.name).parents[:2]):
        own = (run.metrics_file, *run.plots.glob("*.png"))
        if path.exists() and run.has_results and any(file.exists() and file.samefile(path) for file in own):
            raise InputError(f"{text} is part of the run {run.path}. Give {option} another name.")
    return path


def output_folder(text: str) -> Path:
    path = Path(text)
    for place in (path.resolve(), *path.resolve().parents):
        if place.is_file():
            raise InputError(f"--out should name a folder, but {place} is a file.")
        if RunFolder(place).has_results:
            raise InputError(f"--out should be outside any run, but {place} is a run folder.")
    return path
