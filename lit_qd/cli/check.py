"""Check a config, then predict its run's time and memory. It writes no run folder."""

from argparse import ArgumentParser, Namespace

from lit_qd.cli.imports import heavy_imports
from lit_qd.compose import configure


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE_OR_PRESET", help="a YAML file, or a name that `list` shows")
    parser.add_argument("--trust", action="store_true", help="let a run's config read the environment")
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="as for `fit`")


def run(arguments: Namespace) -> None:
    config = configure(arguments.config, *arguments.overrides, trust=arguments.trust)

    with heavy_imports():
        from lit_qd.cli.dry_run import dry_run
        from lit_qd.memory import allocating

    with allocating():
        dry_run(config)
