"""The `fit` command in this process or in others, and what a run leaves."""

import multiprocessing
import os
import socket
import sys
import time
from pathlib import Path

import torch
from lightning import Trainer
from torch.utils._pytree import tree_flatten_with_path

from lit_qd.cli.main import main
from lit_qd.runs.folder import RunFolder

PLAIN = ("trainer.accelerator=cpu", "logger=none", "trainer.enable_progress_bar=false")
PATIENCE = 240
"""Seconds after which a test gives up waiting. Nothing is expected to come near it."""

# Processes fork from a server that has done the imports, which take far longer than a tiny run.
FORKS = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
FORKS.set_forkserver_preload(["lit_qd.cli.main", "lit_qd.cli.training_run", "torch._dynamo", "hydra", "wandb"])


def fit_command(*arguments):
    return main(["fit", *map(str, arguments)])


def stock_trainer(**options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "max_epochs": -1}
    return Trainer(**{"accelerator": "cpu", "enable_checkpointing": False} | quiet | options)


def no_report(folder):
    """Stands in for `write_report`, whose pictures take longer than a tiny run."""


def outcome(run):
    """All that a seed decides: the policies file, every metric and the summary, without their times."""
    folder = RunFolder(run)
    rows = [*folder.metrics(), folder.summary()]
    untimed = [{name: repr(value) for name, value in row.items() if not name.startswith("seconds")} for row in rows]
    return untimed, folder.policies_file.read_bytes()


def differences(left, right):
    """The paths at which two nests of tensors and plain data differ."""
    left, right = (dict(tree_flatten_with_path(each)[0]) for each in (left, right))

    def same(one, other):
        if isinstance(one, torch.Tensor):
            return one.shape == other.shape and torch.equal(one.nan_to_num(), other.nan_to_num())
        return repr(one) == repr(other)

    return [path for path in left | right if path not in left or path not in right or not same(left[path], right[path])]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def start(function, *arguments, log, environment=()):
    """A process that exits with the function's result, and appends its output to `log`."""
    process = FORKS.Process(target=_run, args=(function, arguments, str(log), os.environ | dict(environment)))
    process.start()
    return process


def _run(function, arguments, log, environment):
    from lit_qd.cli import training_run

    os.environ.update(environment)
    with Path(log).open("a") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    training_run.write_report = no_report
    sys.exit(function(*arguments))


def start_ranks(function, *arguments, log, ranks=2):
    """Processes that Lightning takes for the ranks of one machine."""
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    return [
        start(function, *arguments, log=log, environment=shared | {"LOCAL_RANK": str(rank)}) for rank in range(ranks)
    ]


def statuses(*processes):
    """Their exit statuses, with None for one that had to be killed."""
    deadline = time.monotonic() + PATIENCE
    for process in processes:
        process.join(max(0, deadline - time.monotonic()))
    found = [process.exitcode for process in processes]
    for process in processes:
        process.kill()
    return found


def wait_until(condition, pause=0.01):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)


def iterations(run):
    return len(RunFolder(run).metrics())
