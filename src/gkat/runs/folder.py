"""The run folder. Every later release must open what this one writes."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any, Literal

import safetensors.torch
import torch
from safetensors import SafetensorError

from gkat import __version__
from gkat.atomic import check_writable, remove_scraps, write_folder, writing
from gkat.data import Encoder, Schema
from gkat.errors import InputError
from gkat.loaders.memory import Memory
from gkat.models import untrained
from gkat.models.ensemble import Ensemble
from gkat.models.known_labels import KnownLabels
from gkat.runs import format1
from gkat.runs.decisions import Decisions
from gkat.runs.drift import Profile
from gkat.runs.landmarks import PREFIX, Landmarks
from gkat.runs.link_calibration import Calibration
from gkat.runs.past_labels import PastLabels
from gkat.runs.run import LABELS, Run
from gkat.runs.seen import Seen
from gkat.runs.trials import TRIALS_HEADER
from gkat.training.device import CPU, seeded
from gkat.training.state import prefixed

FORMAT, FORMAT_VERSION = "gkat-run", 7
WEIGHTS, METRICS, PREDICTIONS, CONFIG, _, TRIALS = _RECORDS = (
    "model.safetensors",
    "metrics.json",
    "predictions.csv",
    "config.json",
    LABELS,
    "trials.csv",
)
YIELDING = {
    field: (name, f"gkat-{name}")
    for field, name in (("report", "report.html"), ("split", "split.csv"), ("folds", "folds.csv"))
}
"""Fields of a run with their files. The second name serves where the first is the user's."""
_OPTIONAL = [name for names in YIELDING.values() for name in names]
FILES = (*_RECORDS, *_OPTIONAL)
_VALIDATION, _PROFILE, _SEEN, _PAST = "validation.", "profile.", "seen.", "past."
CHECKPOINT, CHECKPOINT_FORMAT = "checkpoint.safetensors", "gkat-checkpoint"
_REPAIR = "Restore it from a copy, or train again."


def check_destination(folder: Path, overwrite: bool, tuned: bool = False) -> None:
    """Refuse a place where saving would fail, or would replace what it must not."""
    with writing(folder):
        if os.path.lexists(folder) and not folder.is_dir():
            raise InputError(f"{folder} exists and is not a folder. Choose another name.")
        names = [name for name in _RECORDS if tuned or name != TRIALS]
        taken = [folder / name for name in names if os.path.lexists(folder / name)]
        foreign = [path for path in taken if not is_run_file(path)]
        unfinished = os.path.lexists(folder / CHECKPOINT)
        if unfinished and not is_checkpoint(folder / CHECKPOINT):
            foreign.append(folder / CHECKPOINT)
    if foreign:
        raise InputError(
            f"{foreign[0]} is not part of a gkat run, and saving one would replace it. "
            "Move it, or choose another folder."
        )
    if unfinished and not overwrite:
        raise InputError(
            f"{folder} holds a run that was stopped. Continue it with `gkat train --resume`, or "
            "replace it with --overwrite (resume=True or overwrite=True in Python)."
        )
    if taken and not overwrite:
        raise InputError(
            f"{folder} already holds a run. Choose another folder, or replace the run with "
            "--overwrite (overwrite=True in Python)."
        )
    check_writable(folder)


def is_run_file(path: Path) -> bool:
    """Whether a file with one of the names in `FILES` is a run's, and not the user's own."""
    if path.is_dir() or not _holds_run(path.parent):
        return False
    if path.name in _OPTIONAL:
        return _is_unchanged(path)
    return path.name != TRIALS or _beginning(path).startswith(TRIALS_HEADER)


def is_checkpoint(path: Path) -> bool:
    """Also what is left of one that was cut off before its mark."""
    start = _beginning(path)
    return path.is_file() and (len(start) < 100 or CHECKPOINT_FORMAT.encode() in start)


def stored_state(folder: Path) -> Literal["finished", "stopped"] | None:
    try:
        return "finished" if _read_config(folder).get("finished", True) else "stopped"
    except InputError:
        return None


def finished_fingerprint(folder: Path) -> dict[str, Any] | None:
    """What the run in `folder` was trained for, if there is one and it says. Damage is refused."""
    if not _holds_run(folder):
        return None
    config = _read_config(folder)
    for name in config["sha256"]:
        if name not in _OPTIONAL and _intact(folder, name, config) is None:
            raise InputError(f"{folder / name} is missing, truncated or edited. {_REPAIR}")
    return _upgraded(config).get("subject")


def save_run(run: Run, folder: Path, overwrite: bool) -> list[str]:
    """Returns the names of the files."""
    check_destination(folder, overwrite, tuned=run.trials is not None)
    if run.finished and (run.metrics is None or run.predictions is None):
        raise lost(METRICS if run.metrics is None else PREDICTIONS)
    if run.config.takes_labels and run.labels is None:
        raise lost(LABELS)
    # safetensors refuses tensors that share memory, so each is copied.
    state = {k: v.cpu().contiguous().clone() for k, v in run.model.state().items()}
    state |= run.landmarks.state() if run.landmarks else {}
    state |= _tensors(_VALIDATION, run.decisions.state())
    state |= _tensors(_PROFILE, run.profile._asdict() if run.profile else {})
    state |= _tensors(_SEEN, run.seen._asdict() if run.seen else {})
    state |= _tensors(_PAST, run.past.state() if run.past else {})
    files = {WEIGHTS: safetensors.torch.save(state, metadata={"format": FORMAT})}
    if run.predictions is not None:
        files |= {METRICS: _json(run.metrics), PREDICTIONS: run.predictions}
    if run.labels is not None:
        files[LABELS] = _json(run.labels.to_json(), indent=None)
    if run.trials is not None:
        files[TRIALS] = run.trials
    for field, names in YIELDING.items():
        content = getattr(run, field)
        if content is not None and (name := _free_name(folder, names, content)):
            files[name] = content
    config = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "gkat_version": __version__,
        "seed": run.seed,
        "ensemble": len(run.model.members),
        "recipe": run.config.model_dump(),
        "schema": run.encoder.schema.to_json(),
        "encoder": run.encoder.to_json(),
        **({"calibration": run.calibration._asdict()} if run.calibration else {}),
        "thresholds": {name: own._asdict() for name, own in run.decisions.thresholds.items()},
        "finished": run.finished,
        "subject": run.fingerprint,
        "sha256": {name: _digest(content) for name, content in files.items()},
    }
    config["checksum"] = checksum(json.loads(_json(config)))
    files[CONFIG] = _json(config)
    with writing(folder):
        # An earlier run's labels, trials or report would pass for this one's.
        stale = [name for name in FILES if name not in files and is_run_file(folder / name)]
    write_folder(folder, files, remove=stale)
    if run.finished:  # Last, so that a kill on the way costs no training.
        with writing(folder):
            (folder / CHECKPOINT).unlink(missing_ok=True)
        remove_scraps(folder)
    return list(files)


def load_run(folder: Path, device: torch.device, memory: Memory) -> Run:
    stored, weights = _read_config(folder), _read(folder / WEIGHTS)
    try:
        if _digest(weights) != stored["sha256"][WEIGHTS]:
            raise InputError(
                f"{folder / WEIGHTS} is truncated, edited or from another run. {_REPAIR}"
            )
        stored = _upgraded(stored)
        encoder = Encoder.from_json(stored["encoder"], Schema.from_json(stored["schema"]))
        with seeded(0, CPU):  # Building draws weights; the caller must not notice.
            model = Ensemble(
                [untrained(stored["recipe"], encoder) for _ in range(stored["ensemble"])]
            )
        config = model.members[0].config
        state = safetensors.torch.load(weights)
        landmarks = Landmarks.from_state(state)
        beside = PREFIX, _VALIDATION, _PROFILE, _SEEN, _PAST
        model.load_state({k: v for k, v in state.items() if not k.startswith(beside)})
        validation, profile, seen, past = (
            {k: v.numpy() for k, v in prefixed(state, p).items()} for p in beside[1:]
        )
        thresholds = stored.get("thresholds", {})
        decided = Decisions.from_state(model.members[0].objectives, validation, thresholds)
        known, metrics = _intact(folder, LABELS, stored), _intact(folder, METRICS, stored)
        labels = None if known is None else KnownLabels.from_json(json.loads(known))
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
        raise InputError(
            f"{folder} was written by gkat {stored.get('gkat_version')}, and holds no model that "
            f"gkat {__version__} can build ({type(error).__name__}: {error})."
        ) from error
    optional: dict[str, Any] = {
        field: _intact(folder, usual, stored) or _intact(folder, spare, stored)
        for field, (usual, spare) in YIELDING.items()
    }
    return Run(
        Ensemble([member.to(device) for member in model.members]),
        config,
        encoder,
        stored["seed"],
        labels=labels,
        metrics=None if metrics is None else json.loads(metrics),
        predictions=_intact(folder, PREDICTIONS, stored),
        trials=_intact(folder, TRIALS, stored),
        **optional,
        profile=Profile(**profile) if profile else None,
        decided=decided,
        seen=Seen(**seen) if seen else None,
        past=PastLabels.from_state(past) if past else None,
        fingerprint=stored.get("subject"),
        finished=stored.get("finished", True),
        memory=memory,
        landmarks=landmarks,
        calibration=Calibration(**stored["calibration"]) if "calibration" in stored else None,
    )


def check_version(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format_version {version}, newer than the {FORMAT_VERSION} that "
            f"gkat {__version__} reads. Upgrade gkat."
        )


def lost(name: str) -> InputError:
    return InputError(
        f"This run's {name} was missing or edited when it was loaded; it can still predict. "
        + _REPAIR
    )


def _upgraded(config: dict[str, Any]) -> dict[str, Any]:
    return format1.upgrade_config(config) if config["format_version"] == 1 else config


def _read_config(folder: Path) -> dict[str, Any]:
    path = folder / CONFIG
    if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises on some names)
        state = "is not a folder" if os.path.lexists(folder) else "does not exist"
        raise InputError(f"{folder} {state}. Name a run folder, as `gkat train --out` writes.")
    if not os.path.lexists(path) and is_checkpoint(folder / CHECKPOINT):
        raise InputError(
            f"{folder} holds only the checkpoint of a run that is still training, or was killed. "
            "Finish it with `gkat train --resume`."
        )
    text = _read(path)
    try:
        config = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is truncated or is not JSON ({error}). {_REPAIR}") from None
    version = config.get("format_version") if isinstance(config, dict) else None
    if type(version) is not int:
        raise InputError(f"{path} does not describe a gkat run: it has no format_version number.")
    check_version(path, version)  # before the checksum, which a later format may compute otherwise
    if config.get("checksum") != checksum(config):
        raise InputError(f"{path} was edited after training: its checksum differs. {_REPAIR}")
    return config


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"{path.parent} is not a whole run: cannot read {path.name} ({error.strerror})."
        ) from None


def _intact(folder: Path, name: str, config: dict[str, Any]) -> bytes | None:
    """A record of training, which prediction can do without."""
    if name not in config["sha256"]:
        return None
    try:
        content = (folder / name).read_bytes()
    except OSError:
        return None
    return content if _digest(content) == config["sha256"][name] else None


def _tensors(prefix: str, arrays: dict[str, Any]) -> dict[str, torch.Tensor]:
    return {prefix + name: torch.tensor(array).contiguous() for name, array in arrays.items()}


def _free_name(folder: Path, names: tuple[str, str], content: bytes) -> str | None:
    def is_free(path: Path) -> bool:
        if not os.path.lexists(path) or is_run_file(path):
            return True
        readable = path.is_file() and not path.is_symlink() and os.access(path, os.R_OK)
        return readable and path.stat().st_size == len(content) and path.read_bytes() == content

    with writing(folder):
        return next((name for name in names if is_free(folder / name)), None)


def _is_unchanged(path: Path) -> bool:
    """A file that the user has edited, or has copied from another run, is theirs."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    try:
        config = _read_config(path.parent)
    except InputError:  # With no digest to go by, a page's own mark decides.
        return f'content="{FORMAT}"'.encode() in _beginning(path)
    return _intact(path.parent, path.name, config) is not None


def _holds_run(folder: Path) -> bool:
    """Both files begin with the format's name, so a damaged run is still known for one."""
    mark = f'"format":"{FORMAT}"'.encode()
    return any(mark in b"".join(_beginning(folder / name).split()) for name in (CONFIG, WEIGHTS))


def _beginning(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(256)


def _json(value: Any, indent: int | None = 2) -> bytes:
    return (json.dumps(value, indent=indent, allow_nan=False) + "\n").encode()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def checksum(config: dict[str, Any]) -> str:
    """Of the values, not the text: other indentation or line ends change nothing."""
    values = {key: value for key, value in config.items() if key != "checksum"}
    return _digest(json.dumps(values, sort_keys=True, separators=(",", ":")).encode())
