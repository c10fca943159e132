"""`paramixel report`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paramixel.listeners.merge import merge_reports
from paramixel.listeners.reports import check_report_paths, write_reports
from paramixel.listeners.summary import show
from paramixel.model.report import EXIT_NO_TESTS, EXIT_OK

if TYPE_CHECKING:
    from paramixel.cli.main_process import MainProcess
    from paramixel.cli.order import Order


def perform(order: Order, process: MainProcess) -> int:
    settings = order.configuration()
    # Only those of the flag: the `report` setting names what each shard wrote, which is our input.
    outputs = check_report_paths(order.flags.get("report", ()))
    report = merge_reports(order.arguments)
    report.configuration = report.configuration.replace(
        verbose=settings.verbose, durations=settings.durations, tree=settings.tree
    )
    write_reports(report, outputs)
    show(report)
    is_empty = not (report.planned or report.tests or report.configuration.shard)
    return EXIT_NO_TESTS if is_empty and report.exit_code == EXIT_OK else report.exit_code
