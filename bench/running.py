"""What the two suites share: runs of one core each, whose rows are added to a CSV file and are not repeated."""

import argparse
import csv
import os
import warnings
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context


def parser_for(description, tasks, methods, seeds, quick):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--quick", action="store_true", help=quick)
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=list(tasks))
    parser.add_argument("--methods", nargs="+", choices=methods, default=list(methods))
    parser.add_argument("--seeds", nargs="+", type=int, default=seeds)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--again", action="store_true", help="repeat runs that are in the file; the last row counts")
    return parser


def fitted(config, *arguments, callbacks=()):
    import torch

    import lit_qd
    from lit_qd.training.trainer import make_trainer

    warnings.simplefilter("ignore")
    torch.compiler.reset()  # or the limit on compilations would make a run depend on those before it
    module = lit_qd.build(lit_qd.configure(config, *arguments, "trainer.threads=1", "trainer.accelerator=cpu"))
    module.callbacks += callbacks
    make_trainer(module.config.trainer).fit(module)
    return module


def measured(path, key):
    """The file's rows, by the text of their `key` columns."""
    with path.open(newline="") as file:
        return {tuple(row[name] for name in key): row for row in csv.DictReader(file)}


def measure(path, key, run, wanted, given):
    known = {} if given.again else measured(path, key)
    with ProcessPoolExecutor(given.jobs, get_context("spawn")) as pool:
        for done in as_completed([pool.submit(run, *each) for each in wanted if tuple(map(str, each)) not in known]):
            print(*done.result(), flush=True)
            with path.open("a", newline="") as file:
                csv.writer(file, lineterminator="\n").writerow(done.result())
    return measured(path, key)


def markdown(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
