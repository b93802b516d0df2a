"""What `fit` does once its config has passed: the part that needs torch."""

import sys

from lit_qd.algorithms import build
from lit_qd.reports.report import write_report
from lit_qd.runs.folder import RunFolder
from lit_qd.settings.config import Config, WandbSettings
from lit_qd.training.progress import SCORES, ProgressBar, scores_text
from lit_qd.training.recorder import Recorder
from lit_qd.training.tracking import WandbTracker
from lit_qd.training.trainer import make_trainer

FINAL_SCORES = (*SCORES, "corrected_qd_score", "corrected_coverage", "return_forward", "return_backward")


def train(config: Config, name: str, path: str | None, resume: bool) -> int:
    """Gives the exit status. Every rank runs this; only the first touches the folder."""
    trainer = make_trainer(config.trainer)
    first, folder, tracker = trainer.is_global_zero, RunFolder(path or name), None
    if first and resume:
        folder.lock()
    elif first and path:
        folder.require_unused()

    module = build(config)
    if first:
        if resume:
            folder.write_config(module.config)
        else:
            folder = RunFolder.create(path or RunFolder.fresh_path(name, config.seed), module.config)
        print(f"Run folder: {folder.path}", file=sys.stderr)
        if isinstance(config.logger, WandbSettings):
            trainer.logger = tracker = WandbTracker(folder, module.config, config.logger)
    recorder = Recorder(folder, module)
    module.callbacks = [recorder, *([ProgressBar(module)] if config.trainer.enable_progress_bar else [])]

    status = 1
    try:
        # A run killed before its first checkpoint starts again from its seed.
        checkpoint = folder.checkpoint_file if resume and folder.checkpoint_file.exists() else None
        trainer.fit(module, ckpt_path=checkpoint and checkpoint.resolve())
        if first and recorder.stopped_by:
            print(f"Stopped and saved. Continue with: lit-qd fit --resume {folder.path}", file=sys.stderr)
        elif first:
            write_report(folder)
            if tracker:
                tracker.publish()
            print(scores_text(folder.summary(), FINAL_SCORES))
            print(f"Policies: {folder.policies_file}\nPictures: {folder.plots}\nReport:   {folder.report_file}")
        status = 128 + recorder.stopped_by if recorder.stopped_by else 0
        return status
    finally:
        if tracker:
            tracker.close(status)
