"""A run's pictures and its page."""

from lit_qd.reports.archive_map import archive_map
from lit_qd.reports.figures import picture
from lit_qd.reports.page import page
from lit_qd.reports.plots import plots_for
from lit_qd.runs.files import write_text
from lit_qd.runs.folder import RunFolder
from lit_qd.runs.policies import load


def write_report(folder: RunFolder) -> None:
    """From the folder's files alone: it builds no task, so it needs no trust."""
    folder.require_inside(folder.plots)
    config, policies, rows = folder.config(), load(folder.path), folder.final_metrics()
    cells, pictures = archive_map(policies), {}
    for name, draw in plots_for(policies, rows, cells).items():
        pictures[name] = folder.plots / f"{name}.png"
        with picture(pictures[name]) as figure:
            draw(figure)
    summary = folder.summary() if folder.finished else dict(*rows[-1:])
    write_text(folder.report_file, page(folder, config, summary, policies, cells, pictures))
