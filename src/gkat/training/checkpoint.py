"""The file from which training resumes. It is replaced whole, and holds nothing to unpickle."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path
from time import monotonic
from typing import Any

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from gkat import __version__
from gkat.errors import InputError
from gkat.training.files import write_file, writing
from gkat.training.folder import (
    CHECKPOINT,
    CHECKPOINT_FORMAT,
    check_destination,
    checksum,
    finished_subject,
)
from gkat.training.progress import Epoch, Progress, State
from gkat.training.subject import Subject, first_change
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
        self.replaces_run = overwrite or bool(self._stored)
        check_destination(folder, self.replaces_run or self._finished is not None)

    def open(self, subject: Subject) -> bool:
        """Take up the stored progress, if any. Returns whether the run is finished already."""
        self.subject, team = subject, self.team
        if change := first_change(json.loads(team.told(json.dumps(subject).encode())), subject):
            raise InputError(
                f"Process {team.rank} differs from process 0 in its {change}. "
                "Give every machine the same files and flags."
            )
        self._stored = team.told(self._stored)
        before, states = self._parse() if self._stored else (self._finished, [])
        change = None if before is None else first_change(before, subject)
        if change and (self._stored or not self.overwrite):
            raise InputError(
                f"The run in {self.folder} cannot be resumed with a change to its {change}. "
                f"Undo that, or {_AFRESH}."
            )
        self._stored, self._written = b"", states
        self.progress.states = states
        return team.told(b"done" * (self._finished is not None and not change)) == b"done"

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
                f"{self.path} is truncated or edited. Restore it from a copy, or {_AFRESH}."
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
