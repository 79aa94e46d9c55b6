"""The record of a search on disk, from which it resumes: what it is for, then a trial a line."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gkat.errors import InputError
from gkat.training.files import write_file, writing
from gkat.training.folder import FORMAT_VERSION, TRIALS, check_destination, checksum, is_run_file
from gkat.training.problem import Problem
from gkat.training.recipe import Recipe
from gkat.training.search import Trial
from gkat.training.subject import data_digests, first_change

JOURNAL, FORMAT = "search.jsonl", "gkat-search"
_AFRESH = "start afresh with --overwrite and without --resume"


class Journal:
    """Making one checks the folder and creates nothing."""

    def __init__(self, folder: Path, resume: bool, overwrite: bool) -> None:
        self.path = folder / JOURNAL
        self.subject: dict[str, Any] = {}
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

    def open(self, subject: dict[str, Any]) -> list[Trial]:
        """The trials to go on from. They must have been run for the same `subject`."""
        self.subject = json.loads(json.dumps(subject))
        if not self.resumes:
            return []
        try:
            head, *lines = map(json.loads, self.path.read_bytes().splitlines())
            if head["format_version"] > FORMAT_VERSION:
                raise ValueError("a later release of gkat wrote it")
            if head["checksum"] != checksum({**head, "trials": lines}):
                raise ValueError("it was truncated or edited")
            trials = [Trial(**line) for line in lines]
        except (OSError, LookupError, TypeError, ValueError, RecursionError) as error:
            raise InputError(f"{self.path} cannot be resumed ({error}): {_AFRESH}.") from None
        if change := first_change(head, self.subject):
            raise InputError(
                f"The search in {self.path.parent} cannot be resumed with a change to its "
                f"{change}. Undo that, or {_AFRESH}."
            )
        return trials

    def keep(self, trials: Sequence[Trial]) -> None:
        """Written whole, so that a kill at any moment leaves no half line."""
        head = {"format": FORMAT, "format_version": FORMAT_VERSION, **self.subject}
        lines = [asdict(trial) for trial in trials]
        head["checksum"] = checksum({**head, "trials": lines})
        write_file(self.path, "".join(json.dumps(line) + "\n" for line in (head, *lines)).encode())


def subject_of(problem: Problem, recipe: Recipe, space: Mapping[str, Any]) -> dict[str, Any]:
    """All that decides a trial's error."""
    choices = problem.choices
    return {
        "options": {
            "seed": choices.seed,
            "model": choices.model and recipe.model,
            "kernel": choices.kernel and recipe.kernel,
            **{name: getattr(recipe, name) for name in choices.settings},
        },
        "data": data_digests(problem),
        "recipe": {name: value for name, value in recipe.to_json().items() if name != "reasons"},
        "search space": dict(space),
    }


def _is_journal(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return FORMAT.encode() in file.read(64)
