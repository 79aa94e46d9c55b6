"""The file from which training resumes. It is replaced whole, and holds nothing to unpickle."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import astuple
from pathlib import Path
from time import monotonic
from typing import Any

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from gkat import __version__
from gkat.errors import InputError
from gkat.training.files import reserved, write_file, writing
from gkat.training.folder import (
    CHECKPOINT,
    CHECKPOINT_FORMAT,
    check_destination,
    checksum,
    finished_subject,
    stored_state,
)
from gkat.training.problem import Problem
from gkat.training.progress import Epoch, Progress, State
from gkat.training.recipe import Recipe
from gkat.training.subject import Subject, as_planned, first_change, run_subject
from gkat.training.team import Team

VERSION = 1
_SHARE = 0.05  # of the time, at most, goes into writing
_AFRESH = "start afresh with --overwrite and without --resume"


class Checkpoint:
    """Making one checks the folder, and creates nothing. Only the team's leader touches it."""

    def __init__(self, folder: Path, resume: bool, overwrite: bool, team: Team) -> None:
        self.folder, self.path, self.team = folder, folder / CHECKPOINT, team
        self.overwrite, self.subject = overwrite, Subject()
        self.progress = Progress([], self._changed)
        self._written, self._due = self.progress.states, 0.0
        self._stored = b""
        self._finished: Subject | None = None
        if not team.leads:
            return
        with writing(folder):
            if resume and os.path.lexists(self.path):
                self._stored = self.path.read_bytes()
                self._parse()  # before the data is read, which may take long
            elif resume:
                with suppress(*[InputError] * overwrite):
                    self._finished = finished_subject(folder)
        stopped = resume and (bool(self._stored) or stored_state(folder) == "stopped")
        self.replaces_run = overwrite or stopped
        check_destination(folder, self.replaces_run or self._finished is not None)

    def open(self, problem: Problem, recipes: list[Recipe]) -> list[Recipe] | None:
        """Take up any stored progress. Returns the recipes, or None if the run is finished."""
        team, self._stored = self.team, self.team.told(self._stored)
        finished = json.loads(team.told(json.dumps(self._finished).encode()))
        before, states = self._parse() if self._stored else (finished, [])
        resumed = recipes if before is None else as_planned(before, problem, recipes)
        self.subject = run_subject(problem, resumed)
        change = None if before is None else first_change(before, self.subject)
        if change and (states or not self.overwrite):
            raise InputError(
                f"The run in {self.folder} cannot be resumed with a change to its {change}. "
                f"Undo that, or {_AFRESH}."
            )
        if change:
            self.subject, resumed = run_subject(problem, recipes), recipes
        leaders = json.loads(team.told(json.dumps(self.subject).encode()))
        if difference := first_change(leaders, self.subject):
            raise InputError(
                f"Process {team.rank} differs from process 0 in its {difference}. "
                "Give every machine the same files and flags."
            )
        self._stored, self._written, self.progress.states = b"", states, states
        return None if finished and not change else resumed

    @contextmanager
    def holding(self) -> Iterator[None]:
        """For the time of training, the folder is this run's alone."""
        with reserved(self.folder) if self.team.leads else nullcontext():
            if self.team.leads:
                check_destination(self.folder, self.replaces_run)  # Reading may have taken long.
                with writing(self.path):
                    if not self.progress.states:  # It is that of a run which is to be replaced.
                        self.path.unlink(missing_ok=True)
            yield

    def write(self) -> None:
        """Bring the file up to date."""
        states, start = self.progress.states, monotonic()
        if states is self._written or not self.team.leads:
            return
        tensors = {
            f"{number}/{name}": value.cpu().contiguous()
            for number, state in enumerate(states)
            for name, value in state.tensors.items()
        }
        about: dict[str, Any] = {
            "format": CHECKPOINT_FORMAT,
            "format_version": VERSION,
            "gkat_version": __version__,
            "subject": self.subject,
            "trainings": [[list(map(astuple, s.history)), s.step, s.finished] for s in states],
            "sha256": _digest(tensors),
        }
        about["checksum"] = checksum(about)
        write_file(self.path, safetensors.torch.save(tensors, {"about": json.dumps(about)}))
        self._written, self._due = states, start + (monotonic() - start) / _SHARE

    def _changed(self) -> None:
        if monotonic() >= self._due or self.progress.states[-1].finished:
            self.write()

    def _parse(self) -> tuple[Subject, list[State]]:
        content = self._stored
        try:
            header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
            about = json.loads(header["__metadata__"]["about"])
            if (version := about["format_version"]) > VERSION:
                raise InputError(
                    f"{self.path} has format_version {version}, newer than the {VERSION} that "
                    f"gkat {__version__} reads. Upgrade gkat."
                )
            tensors = safetensors.torch.load(content)
            if (about["checksum"], about["sha256"]) != (checksum(about), _digest(tensors)):
                raise ValueError
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, RecursionError, SafetensorError):
            raise InputError(
                f"{self.path} is truncated or edited. Restore it from a copy, or delete it to "
                "start afresh."
            ) from None
        whole = State(tensors, [], 0, False)
        return about["subject"], [
            State(whole.part(f"{number}/"), [Epoch(*epoch) for epoch in history], step, finished)
            for number, (history, step, finished) in enumerate(about["trainings"])
        ]


def _digest(tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name, value in sorted(tensors.items()):
        digest.update(f"{name} {value.dtype} {list(value.shape)}".encode())
        digest.update(value.numpy().reshape(-1).data)
    return digest.hexdigest()
