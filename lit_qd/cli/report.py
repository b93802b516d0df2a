"""Write a run's pictures and report.html again."""

from argparse import ArgumentParser, Namespace

from lit_qd.cli.arguments import add_run
from lit_qd.cli.imports import heavy_imports
from lit_qd.runs.folder import RunFolder


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser)


def run(arguments: Namespace) -> None:
    folder = RunFolder.open(arguments.folder)

    with heavy_imports():
        from lit_qd.reports.report import write_report

    write_report(folder)
    print(f"Pictures: {folder.plots}\nReport:   {folder.report_file}")
