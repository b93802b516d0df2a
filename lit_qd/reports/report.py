"""A run's pictures and its page."""

from lit_qd.runs.folder import RunFolder


def write_report(folder: RunFolder) -> None:
    folder.plots.mkdir(exist_ok=True)
