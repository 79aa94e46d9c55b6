"""The record of a search on disk, from which it resumes: what it is for, then a trial a line."""

import json
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path

from gkat.atomic import reserved, write_file, writing
from gkat.errors import InputError
from gkat.runs import format1
from gkat.runs.fingerprint import Fingerprint, first_change, inherited
from gkat.runs.folder import FORMAT_VERSION, TRIALS, check_destination, checksum, is_run_file
from gkat.runs.job import Job
from gkat.runs.output import AFRESH, Output
from gkat.runs.trials import Trial

JOURNAL, FORMAT = "search.jsonl", "gkat-search"


class Journal(Output):
    folder: Path

    def __init__(self, folder: Path, resume: bool, overwrite: bool) -> None:
        self.folder, self.path, self.fingerprint = folder, folder / JOURNAL, Fingerprint()
        with writing(folder):
            exists = os.path.lexists(self.path)
            if exists and not _is_journal(self.path):
                raise InputError(
                    f"{self.path} is not the record of a gkat search, and tuning would replace "
                    "it. Move it, or choose another folder."
                )
            self.resumes = resume and exists
            # A search may replace the run that it made, but not one that was trained there since.
            self.replaces_run = overwrite or (self.resumes and is_run_file(folder / TRIALS))
        if exists and not (resume or overwrite):
            raise InputError(
                f"{folder} already holds a search. Continue it with --resume, or replace it with "
                "--overwrite (resume=True or overwrite=True in Python)."
            )
        check_destination(folder, self.replaces_run, tuned=True)

    def open(self, job: Job) -> Job:
        if self.resumes:
            head, self._trials = self._parse()
            self._head, job = inherited(head, job)
        return job

    def holding(self, job: Job) -> AbstractContextManager[None]:
        return reserved(self.folder)

    def may_overwrite(self) -> bool:
        return self.replaces_run

    def read(self, fingerprint: Fingerprint) -> list[Trial]:
        """The trials to go on from. They must have been run for the same fingerprint."""
        self.fingerprint = fingerprint
        if not self.resumes:
            return []
        if change := first_change(self._head, self.fingerprint):
            raise InputError(
                f"The search in {self.folder} cannot be resumed with a change to its "
                f"{change}. Undo that, or {AFRESH}."
            )
        return self._trials

    def _parse(self) -> tuple[Fingerprint, list[Trial]]:
        try:
            head, *lines = map(json.loads, self.path.read_bytes().splitlines())
            if head["format_version"] > FORMAT_VERSION:
                raise ValueError("a later release of gkat wrote it")
            if head["checksum"] != checksum({**head, "trials": lines}):
                raise ValueError("it was truncated or edited")
            head = format1.upgrade_fingerprint(head) if head["format_version"] == 1 else head
            trials = list(map(Trial.from_json, lines))
        except (OSError, LookupError, TypeError, ValueError, RecursionError) as error:
            raise InputError(f"{self.path} cannot be resumed ({error}): {AFRESH}.") from None
        return head, trials

    def keep(self, trials: Sequence[Trial]) -> None:
        """Written whole, so that a kill at any moment leaves no half line."""
        head = {"format": FORMAT, "format_version": FORMAT_VERSION, **self.fingerprint}
        lines = [asdict(trial) for trial in trials]
        head["checksum"] = checksum({**head, "trials": lines})
        write_file(self.path, "".join(json.dumps(line) + "\n" for line in (head, *lines)).encode())


def _is_journal(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return FORMAT.encode() in file.read(64)
