"""Parses the command line, and turns known failures into a message and an exit status."""

import argparse
import signal
import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib import import_module

from lit_qd.errors import InputError, RunError, without_secrets
from lit_qd.settings.user_modules import safe_subprocesses

COMMANDS = ("fit", "list", "check", "evaluate", "adapt", "report", "render", "export", "compare", "sweep")
"""Each is a module here with a docstring, `add_arguments(parser)` and `run(arguments)`."""


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("lit-qd", description="Train many different good policies.")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in COMMANDS:
        command = import_module(f"lit_qd.cli.{name}")
        subparser = subparsers.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)

    # argparse stops collecting key=value arguments at the first flag after them.
    arguments, rest = parser.parse_known_args(argv)
    if rest and (not hasattr(arguments, "overrides") or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        arguments.overrides += rest

    warnings.formatwarning = lambda message, *_, **__: without_secrets(f"warning: {message}\n")
    sys.excepthook = lambda *error: sys.stderr.write(without_secrets("".join(traceback.format_exception(*error))))
    try:
        with safe_subprocesses():
            return int(arguments.run(arguments) or 0)
    except (InputError, RunError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
