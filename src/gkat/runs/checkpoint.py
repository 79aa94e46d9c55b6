"""The file from which training resumes. It is replaced whole, and holds nothing to unpickle."""

import hashlib
import json
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import astuple, replace
from pathlib import Path
from time import monotonic
from typing import Any

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from gkat import __version__
from gkat.atomic import reserved, write_file, writing
from gkat.errors import InputError
from gkat.models.ensemble import Ensemble
from gkat.runs import fingerprint, format1
from gkat.runs.fingerprint import Fingerprint, first_change
from gkat.runs.folder import (
    CHECKPOINT,
    CHECKPOINT_FORMAT,
    FORMAT_VERSION,
    check_destination,
    check_version,
    checksum,
    finished_fingerprint,
    save_run,
    stored_state,
)
from gkat.runs.job import Job
from gkat.runs.output import AFRESH, Output
from gkat.training.device import CPU, seeded
from gkat.training.distributed import ProcessGroup
from gkat.training.state import Epoch, Progress, State, best_error, prefixed
from gkat.training.trainer import Diverged
from gkat.words import counted

_TERMINATED = 128 + signal.SIGTERM
_SHARE = 0.05  # of the time, at most, goes into writing
_OLDER = (
    " If you changed nothing, the earlier release that began it treated this data otherwise, and "
    "only that release can finish it."
)


class Checkpoint(Output):
    """Only the group's leader touches the folder."""

    folder: Path

    def __init__(self, folder: Path, resume: bool, overwrite: bool, group: ProcessGroup) -> None:
        self.folder, self.path, self.group = folder, folder / CHECKPOINT, group
        self.overwrite, self.fingerprint = overwrite, Fingerprint()
        self.progress = Progress([], self._changed)
        self._written, self._due = self.progress.states, 0.0
        self._stored, self._older = b"", False
        self._finished: Fingerprint | None = None
        if not group.leads:
            return
        with writing(folder):
            if resume and os.path.lexists(self.path):
                self._stored = self.path.read_bytes()
                self._parse()  # before the data is read, which may take long
            elif resume:
                with suppress(InputError) if overwrite else nullcontext():
                    self._finished = finished_fingerprint(folder)
        stopped = resume and (bool(self._stored) or stored_state(folder) == "stopped")
        self.replaces_run = overwrite or stopped
        check_destination(folder, self.replaces_run or self._finished is not None)

    def open(self, job: Job) -> Job | None:
        group, self._stored = self.group, self.group.broadcast(self._stored)
        finished = json.loads(group.broadcast(json.dumps(self._finished).encode()))
        before, states = self._parse() if self._stored else (finished, [])
        fresh, candidates = job, job.candidates
        if before is not None:
            before, job = fingerprint.inherited(before, job)
            candidates = fingerprint.as_planned(before, job)
        self.fingerprint = fingerprint.of_run(job, candidates)
        if finished and before is not None:
            before = fingerprint.completed(before, self.fingerprint)
        change = None if before is None else first_change(before, self.fingerprint)
        if change and (states or not self.overwrite):
            raise InputError(
                f"The run in {self.folder} cannot be resumed with a change to its {change}. "
                f"Undo that, or {AFRESH}.{_OLDER if self._older else ''}"
            )
        if change:
            job, candidates = fresh, fresh.candidates
            self.fingerprint = fingerprint.of_run(job, candidates)
        leaders = json.loads(group.broadcast(json.dumps(self.fingerprint).encode()))
        if difference := first_change(leaders, self.fingerprint):
            raise InputError(
                f"Process {group.rank} differs from process 0 in its {difference}. "
                "Give every machine the same files and flags."
            )
        if finished and not change:
            job.callbacks.on_stage("Done", f"{self.folder} holds this run already, finished")
            return None
        if epochs := sum(len(state.history) for state in states):
            job.callbacks.on_stage("Resume", f"after {counted(epochs, 'epoch')} of training")
        self._stored, self._written, self.progress.states = b"", states, states
        problem = replace(job.problem, progress=self.progress)
        return replace(job, problem=problem, candidates=candidates, fingerprint=self.fingerprint)

    @contextmanager
    def holding(self, job: Job) -> Iterator[None]:
        if not self.group.leads:
            yield
            return
        with reserved(self.folder):
            check_destination(self.folder, self.replaces_run)  # Reading may have taken long.
            with writing(self.path):
                if not self.progress.states:  # It is that of a run which is to be replaced.
                    self.path.unlink(missing_ok=True)
            try:
                with _handling(lambda *_: sys.exit(_TERMINATED), signal.SIGTERM):
                    yield
            except BaseException as cause:
                if self.progress.states:
                    self._rescue(job, resumable=not isinstance(cause, Diverged))
                raise

    def may_overwrite(self) -> bool:
        # Its own checkpoint is in the way, and nothing else if the folder was free.
        return self.replaces_run or not stored_state(self.folder)

    def write(self) -> None:
        """Bring the file up to date."""
        states, start = self.progress.states, monotonic()
        if states is self._written or not self.group.leads:
            return
        tensors = {
            f"{number}/{name}": value.cpu().contiguous()
            for number, state in enumerate(states)
            for name, value in state.tensors.items()
        }
        about: dict[str, Any] = {
            "format": CHECKPOINT_FORMAT,
            "format_version": FORMAT_VERSION,
            "gkat_version": __version__,
            "subject": self.fingerprint,
            "trainings": [[list(map(astuple, s.history)), s.step, s.finished] for s in states],
            "sha256": _digest(tensors),
        }
        about["checksum"] = checksum(about)
        write_file(self.path, safetensors.torch.save(tensors, {"about": json.dumps(about)}))
        self._written, self._due = states, start + (monotonic() - start) / _SHARE

    def _rescue(self, job: Job, resumable: bool) -> None:
        """Whatever stops a training, the work so far is kept."""
        # A launcher or an impatient user may signal again.
        with _handling(signal.SIG_IGN, signal.SIGINT, signal.SIGTERM):
            try:
                self.write()
                kept = self._save_best(job)
            except InputError as error:
                kept = f"The latest epochs could not be kept. {error}"
            again = " To go on, run the command again with --resume." if resumable else ""
            job.callbacks.on_stage("Stopped", kept + again)

    def _save_best(self, job: Job) -> str:
        """It is not scored, which could take longer than is granted."""
        begun = list(zip(self.progress.configs, self.progress.states, strict=False))
        if stored_state(self.folder) == "finished" or not begun:
            return f"{self.folder} has a checkpoint, and its model is as it was."
        # Errors on a logarithmic and on a linear scale cannot be compared.
        latest = ([config for config, state in begun if state.finished] or [begun[0][0]])[-1]
        begun = [pair for pair in begun if pair[0].target_transform == latest.target_transform]
        config, state = min(begun, key=lambda pair: best_error(pair[1].history))
        job = job.under(config)
        with seeded(0, CPU):
            estimator = job.options.family(config, job.problem.task.encoder)
        estimator.take_best(state.tensors)
        run = replace(job.run(Ensemble([estimator]), config), finished=False)
        save_run(run, self.folder, overwrite=True)
        best = f"the best model so far, of epoch {state.history[-1].best:,}"
        return f"{self.folder} has {best}, ready to predict."

    def _changed(self) -> None:
        if monotonic() >= self._due or self.progress.states[-1].finished:
            self.write()

    def _parse(self) -> tuple[Fingerprint, list[State]]:
        content = self._stored
        try:
            header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
            about = json.loads(header["__metadata__"]["about"])
            check_version(self.path, version := about["format_version"])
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
        stored, self._older = about["subject"], version < FORMAT_VERSION
        return format1.upgrade_fingerprint(stored) if version == 1 else stored, [
            State(prefixed(tensors, f"{number}/"), [Epoch(*e) for e in history], step, finished)
            for number, (history, step, finished) in enumerate(about["trainings"])
        ]


def _digest(tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name, value in sorted(tensors.items()):
        digest.update(f"{name} {value.dtype} {list(value.shape)}".encode())
        digest.update(value.numpy().reshape(-1).data)
    return digest.hexdigest()


@contextmanager
def _handling(handler: Any, *signals: signal.Signals) -> Iterator[None]:
    """Only the main thread may set a handler, and only it is interrupted."""
    main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handler) for number in signals if main}
    try:
        yield
    finally:
        for number, old in before.items():
            signal.signal(number, signal.SIG_DFL if old is None else old)
