"""Saving a run with its report. Nothing that goes wrong with the report loses the model."""

import warnings
from dataclasses import replace
from pathlib import Path

from gkat.training import folder as stored
from gkat.training.display import Display
from gkat.training.findings import FAULTS, Findings
from gkat.training.run import Run


def save_run(run: Run, folder: Path, overwrite: bool, display: Display | None = None) -> list[str]:
    """Returns the names of the files. Without a `display`, notes come as warnings."""
    fault = run.findings if isinstance(run.findings, str) else None
    if isinstance(run.findings, Findings):
        try:
            from gkat.report.page import draw_page

            run = replace(run, report=draw_page(run, run.findings))
        except FAULTS as error:
            fault = repr(error)
    names = stored.save_run(run, folder, overwrite)

    usual, spare = stored.REPORTS
    if fault:
        note = f"The run is saved without {usual}, which could not be drawn: {fault}."
    elif run.report is not None and usual not in names:
        outcome = f"The report is {spare}." if spare in names else "Move it to get a report."
        note = f"{folder / usual} is your own file, or was edited, so it stays. {outcome}"
    else:
        return names
    if display is None:
        warnings.warn(note, stacklevel=3)
    else:
        display.notes([note])
    return names
