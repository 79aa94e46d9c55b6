"""Saving a run with its report. Nothing that goes wrong with the report loses the model."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from gkat.notes import note
from gkat.report.analysis import ErrorAnalysis
from gkat.report.file_names import without_folders
from gkat.runs.decisions import Decisions
from gkat.runs.folder import YIELDING, save_run
from gkat.runs.job import Job
from gkat.runs.run import Run
from gkat.runs.scoring import Sheet

Analysis = ErrorAnalysis | str | None
"""What a new run's report is drawn from, or why that failed. A loaded run has None."""
_FAULTS = (Exception, pl.exceptions.PanicException)


def analyse(job: Job, sheet: Sheet, decisions: Decisions) -> Analysis:
    try:
        found, paths = ErrorAnalysis.of(job, sheet, decisions), job.problem.task.data.paths
        notes = {"notes": without_folders(found.summary["notes"], paths)}
        return replace(found, summary=found.summary | notes)
    except _FAULTS as error:
        return repr(error)


def save_with_report(run: Run, analysis: Analysis, folder: Path, overwrite: bool) -> list[str]:
    """Returns the names of the files."""
    if isinstance(analysis, ErrorAnalysis):
        try:
            from gkat.report.page import draw_page  # Only a saved run pays for the templates.

            run = replace(run, report=draw_page(run, analysis))
        except _FAULTS as error:
            analysis = repr(error)
    names = save_run(run, folder, overwrite)
    if isinstance(analysis, str):
        note(f"The run is saved without report.html, which could not be drawn: {analysis}.")
    for field, (usual, spare) in YIELDING.items():
        if getattr(run, field) is not None and usual not in names:
            what = "report" if field == "report" else "run's own"
            outcome = f"The {what} is {spare}." if spare in names else f"Move it to get the {what}."
            note(f"{folder / usual} is your own file, or was edited, so it stays. {outcome}")
    return names
