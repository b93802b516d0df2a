"""Show the presets, algorithms, learners and tasks."""

import textwrap
from argparse import ArgumentParser, Namespace

from lit_qd.config_files import options


def add_arguments(parser: ArgumentParser) -> None:
    pass


def run(arguments: Namespace) -> None:
    print("Presets (fit --config NAME)")
    print(textwrap.indent("\n".join(options("experiment")), "  "))
    for group in ("algorithm", "learner", "task"):
        print(f"\n{group.title()}s ({group}=NAME)")
        print(textwrap.fill("  ".join(options(group)), 100, initial_indent="  ", subsequent_indent="  "))
