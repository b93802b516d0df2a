"""Train a preset or a config file, or continue a run."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from lit_qd.cli.compose import configure, parse_overrides, with_values
from lit_qd.errors import InputError
from lit_qd.runs.folder import RunFolder
from lit_qd.settings.config import Config

RESUMABLE_KEYS = ("budget", "trainer", "checkpoint", "logger")


def add_arguments(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--config", metavar="FILE_OR_PRESET", help="a YAML file, or a name that `list` shows")
    source.add_argument("--resume", metavar="RUN", help="continue this run folder from its checkpoint")
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="such as seed=1 or algorithm=pga_me")
    parser.add_argument("--out", metavar="RUN", help="the run folder (default: runs/<preset>/<time>-seed<N>)")
    parser.add_argument("--trust", action="store_true", help="with --resume, run the code that the run names")


def run(arguments: Namespace) -> int:
    if arguments.resume:
        if arguments.out:
            raise InputError("--resume continues a run in its own folder, so it takes no --out.")
        folder = RunFolder.open(arguments.resume)
        config = resumed_config(folder, arguments.overrides, arguments.trust)
    else:
        config = configure(arguments.config, *arguments.overrides)

    from lit_qd.cli.training_run import train

    name = Path(arguments.config).stem if arguments.config else f"{config.algorithm.name}_{config.task.name}"
    return train(config, name, arguments.resume or arguments.out, resume=bool(arguments.resume))


def resumed_config(folder: RunFolder, overrides: list[str], trust: bool) -> Config:
    saved, pairs = folder.trusted_config(trust), parse_overrides(overrides)
    for key, _ in pairs:
        if key.split(".")[0] not in RESUMABLE_KEYS:
            raise InputError(f"{key} cannot change on resuming; only {', '.join(RESUMABLE_KEYS)} can.")
    pairs = [(key, {"name": value} if key == "logger" else value) for key, value in pairs]
    config = with_values(saved.plain(), pairs).model_copy(update={"horizon": saved.horizon})
    if config.trainer.ranks != saved.trainer.ranks:
        raise InputError(
            f"{folder.path} was trained with {saved.trainer.ranks} rank(s), and cannot resume with "
            f"{config.trainer.ranks}: each rank has its own data."
        )
    return config
