"""Train a preset or a config file, or continue a run."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from lit_qd.cli.imports import heavy_imports
from lit_qd.compose import configure, parse_overrides, resumed_config
from lit_qd.config_files import options
from lit_qd.errors import InputError
from lit_qd.runs.folder import RunFolder
from lit_qd.settings.config import Config


def add_arguments(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--config", metavar="FILE_OR_PRESET", help="a YAML file, or a name that `list` shows")
    source.add_argument("--resume", metavar="RUN", help="continue this run folder from its checkpoint")
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="such as seed=1 or algorithm=pga_me")
    parser.add_argument("--out", metavar="RUN", help="the run folder (default: runs/<preset>/<time>-seed<N>)")
    parser.add_argument("--trust", action="store_true", help="let a run use the code and variables it names")


def run(arguments: Namespace) -> int:
    resume = arguments.resume is not None
    if resume and arguments.out:
        raise InputError("--resume continues a run in its own folder, so it takes no --out.")
    if resume:
        config = resumed_config(RunFolder.open(arguments.resume), arguments.overrides, arguments.trust)
    else:
        config = configure(arguments.config, *arguments.overrides, trust=arguments.trust)

    with heavy_imports():
        from lit_qd.cli.training_run import train

    source = dict(parse_overrides(arguments.overrides)).get("experiment", arguments.config)
    return train(config, _name(source and str(source), config), arguments.resume if resume else arguments.out, resume)


def _name(source: str | None, config: Config) -> str:
    """The folder under runs/."""
    if source in options("experiment"):
        return str(source)
    if source and not Path(source).is_dir() and Path(source).stem != "config":
        return Path(source).stem
    return "_".join(part.name for part in (config.algorithm, config.learner, config.task) if part)
