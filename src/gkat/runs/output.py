"""Where a run keeps its work while it trains, so that it can be resumed."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from gkat.runs.job import Job

AFRESH = "start afresh with --overwrite and without --resume"


class Output:
    """This one keeps nothing. Making any other checks its folder, and creates nothing."""

    folder: Path | None = None

    def open(self, job: Job) -> Job | None:
        """The job with any stored progress taken up, or None if the folder holds it, finished."""
        return job

    def holding(self, job: Job) -> AbstractContextManager[None]:
        """For the time of training and saving, the folder is this run's alone."""
        return nullcontext()

    def may_overwrite(self) -> bool:
        """Whether the finished run may replace what the folder holds now."""
        return False
