"""A run's pictures and its page."""

from lit_qd.reports.archive_map import archive_map
from lit_qd.reports.charts import charts_for
from lit_qd.reports.figures import picture
from lit_qd.reports.page import page
from lit_qd.reports.paths import paths_of
from lit_qd.reports.plots import plots_for
from lit_qd.runs.files import write_text, writing
from lit_qd.runs.folder import RunFolder
from lit_qd.runs.policies import load
from lit_qd.settings.tasks import AdapterSettings


def write_report(folder: RunFolder) -> None:
    """From the folder's files alone: it builds no task, so it needs no trust."""
    folder.require_inside(folder.plots)
    config, policies, rows = folder.config(), load(folder.path), folder.final_metrics()
    # A user's environment has no position of its own, so its paths hold its descriptor's inputs.
    paths = paths_of(policies, config.task.descriptor if isinstance(config.task, AdapterSettings) else None)
    cells, charts = archive_map(policies), charts_for(policies, rows)
    plots = plots_for(policies, cells, paths, charts)
    for name, draw in plots.items():
        with picture(folder.plots / f"{name}.png") as figure:
            draw(figure)
    if "paths" not in plots:
        with writing(folder.plots):
            (folder.plots / "paths.png").unlink(missing_ok=True)  # from an earlier report
    summary = folder.summary() if folder.finished else dict(*rows[-1:])
    write_text(folder.report_file, page(config, summary, folder.finished, policies, cells, paths, charts))
