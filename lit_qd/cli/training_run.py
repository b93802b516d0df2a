"""What `fit` does once its config has passed: the part that needs torch."""

import shlex
import sys
from contextlib import ExitStack
from typing import Any

from lightning import Trainer

from lit_qd.api import build, restored
from lit_qd.memory import allocating
from lit_qd.reports.report import write_report
from lit_qd.reports.tables import without_lucky_best
from lit_qd.runs.folder import RunFolder
from lit_qd.settings.config import Config, WandbSettings
from lit_qd.training.module import Algorithm
from lit_qd.training.progress import ARCHIVE_SCORES, POPULATION_SCORES, ProgressBar, scores_text
from lit_qd.training.recorder import Recorder, clear_false_start
from lit_qd.training.signals import Stopped
from lit_qd.training.tracking import WandbTracker
from lit_qd.training.trainer import make_trainer

FINAL_SCORES = (
    *POPULATION_SCORES,
    *ARCHIVE_SCORES,
    "corrected_qd_score",
    "corrected_coverage",
    "corrected_max_fitness",
    "return_forward",
    "return_backward",
    "ways",
)


def train(config: Config, name: str, path: str | None, resume: bool) -> int:
    """Gives the exit status. Every rank runs this; only the first writes to the folder."""
    trainer, folder = make_trainer(config.trainer), RunFolder(path or name)
    first = trainer.is_global_zero
    with ExitStack() as held, allocating():
        if first and resume:
            held.enter_context(folder.locked())
        elif first and path:
            folder.require_unused()
        module = restored(folder, config) if resume else build(config)
        if not first:
            # A launcher ends a machine's ranks when one of them fails, so only its first reports a stop.
            return _fit(trainer, module, folder) * (trainer.local_rank == 0)
        if not resume:
            folder = RunFolder.create(path or RunFolder.fresh_path(name, config.seed), module.config)
            held.enter_context(folder.locked())
        try:
            return _lead(trainer, module, folder, resume)
        except Exception as error:
            if not resume:
                clear_false_start(folder, module, error)
            raise


def _last_line(summary: dict[str, Any], members: int) -> str:
    scores = scores_text(without_lucky_best(summary), FINAL_SCORES)
    if summary.get("distinct_members") is None:
        return scores
    verdict = scores_text(summary, ("good_members", "return_random"))
    return f"{scores}  {verdict}  distinct_members {summary['distinct_members']} of {members}"


def _fit(trainer: Trainer, module: Algorithm, folder: RunFolder) -> int:
    module.callbacks.append(Recorder(folder, module))
    try:
        trainer.fit(module)
    except Stopped as stop:
        return stop.status
    return 0


def _lead(trainer: Trainer, module: Algorithm, folder: RunFolder, resume: bool) -> int:
    """The first rank's part: training, with the progress bar, W&B and the report around it."""
    config, tracker, status = module.config, None, 1
    print(f"Run folder: {folder.path}", file=sys.stderr)
    if module.budget_used >= 1:
        print("Its budget is spent. To train further, give a larger one: budget.KEY=N.", file=sys.stderr)
    elif resume:
        print(f"Continuing after iteration {module.counters.iteration:,}.", file=sys.stderr)
    if config.trainer.enable_progress_bar:
        module.callbacks.append(ProgressBar(module))
    if isinstance(config.logger, WandbSettings):
        trainer.logger = tracker = WandbTracker(folder, config, config.logger)
    try:
        if stopped := _fit(trainer, module, folder):
            command = shlex.join(["lit-qd", "fit", "--resume", str(folder.path), *["--trust"] * bool(config.user_code)])
            print(f"Stopped and saved. Continue with: {command}", file=sys.stderr)
        else:
            write_report(folder)
            if tracker:
                tracker.publish()
            print(f"Policies: {folder.policies_file}\nPictures: {folder.plots}\nReport:   {folder.report_file}")
            print(_last_line(folder.summary(), getattr(module, "members", 0)))
        status = stopped
    finally:
        if tracker:
            tracker.close(status)
    return status
