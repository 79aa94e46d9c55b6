"""The run folder. Every later release must open what this one writes: see docs/run-folder.md."""

import hashlib
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError

from gkat import __version__
from gkat.data import Encoder
from gkat.errors import InputError
from gkat.training.device import seeded
from gkat.training.files import check_writable, write_folder, writing
from gkat.training.reading import Reading
from gkat.training.recipe import Recipe, build_network
from gkat.training.run import Run

FORMAT, FORMAT_VERSION = "gkat-run", 1
WEIGHTS, METRICS, PREDICTIONS, CONFIG = FILES = (
    "model.safetensors",
    "metrics.json",
    "predictions.csv",
    "config.json",
)
_REPAIR = "Restore it from a copy, or train again."


def check_destination(folder: Path, overwrite: bool) -> None:
    """Refuse a place where saving would fail, or would replace what it must not."""
    with writing(folder):
        if os.path.lexists(folder) and not folder.is_dir():
            raise InputError(f"{folder} exists and is not a folder. Choose another name.")
        taken = [folder / name for name in FILES if os.path.lexists(folder / name)]
        foreign = [path for path in taken if path.is_dir() or not _holds_run(folder)]
    if foreign:
        raise InputError(
            f"{foreign[0]} is not part of a gkat run, and saving one would replace it. "
            "Move it, or choose another folder."
        )
    if taken and not overwrite:
        raise InputError(
            f"{folder} already holds a run. Choose another folder, or replace the run with "
            "--overwrite (overwrite=True in Python)."
        )
    check_writable(folder)


def save_run(run: Run, folder: Path, overwrite: bool) -> None:
    check_destination(folder, overwrite)
    if run.metrics is None or run.predictions is None:
        raise lost(METRICS if run.metrics is None else PREDICTIONS)
    # safetensors refuses tensors that share memory, so each is copied.
    state = {k: v.cpu().contiguous().clone() for k, v in run.network.state_dict().items()}
    files = {
        WEIGHTS: safetensors.torch.save(state, metadata={"format": FORMAT}),
        METRICS: _json(run.metrics),
        PREDICTIONS: run.predictions,
    }
    config = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "gkat_version": __version__,
        "seed": run.seed,
        "recipe": run.recipe.to_json(),
        "reading": asdict(run.reading),
        "encoder": run.encoder.to_json(),
        "sha256": {name: _digest(content) for name, content in files.items()},
    }
    config["checksum"] = _checksum(json.loads(_json(config)))
    write_folder(folder, {**files, CONFIG: _json(config)})


def load_run(folder: Path, device: torch.device) -> Run:
    config = _read_config(folder)
    try:
        weights = _read(folder / WEIGHTS)
        if _digest(weights) != config["sha256"][WEIGHTS]:
            raise InputError(
                f"{folder / WEIGHTS} is truncated, edited or from another run. {_REPAIR}"
            )
        encoder, recipe = Encoder.from_json(config["encoder"]), Recipe.from_json(config["recipe"])
        with seeded(0, torch.device("cpu")):  # Building draws weights; the caller must not notice.
            network = build_network(recipe, encoder)
        network.load_state_dict(safetensors.torch.load(weights))
        seed, reading = config["seed"], Reading(**config["reading"])
        metrics, predictions = (_intact(folder, name, config) for name in (METRICS, PREDICTIONS))
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
        raise InputError(
            f"{folder} was written by gkat {config.get('gkat_version')}, and holds no model that "
            f"gkat {__version__} can build ({type(error).__name__}: {error})."
        ) from error
    scores = None if metrics is None else json.loads(metrics)
    return Run(network.to(device).eval(), encoder, recipe, seed, reading, scores, predictions)


def lost(name: str) -> InputError:
    return InputError(
        f"This run's {name} was missing or edited when it was loaded; it can still predict. "
        + _REPAIR
    )


def _read_config(folder: Path) -> dict[str, Any]:
    path = folder / CONFIG
    if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises on some names)
        state = "is not a folder" if os.path.lexists(folder) else "does not exist"
        raise InputError(f"{folder} {state}. Name a run folder, as `gkat train --out` writes.")
    text = _read(path)
    try:
        config = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is truncated or is not JSON ({error}). {_REPAIR}") from None
    version = config.get("format_version") if isinstance(config, dict) else None
    if type(version) is not int:
        raise InputError(f"{path} does not describe a gkat run: it has no format_version number.")
    # Before the checksum, which a later format may compute another way.
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format_version {version}, newer than the {FORMAT_VERSION} that "
            f"gkat {__version__} reads. Upgrade gkat."
        )
    if config.get("checksum") != _checksum(config):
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
    try:
        content = (folder / name).read_bytes()
    except OSError:
        return None
    return content if _digest(content) == config["sha256"][name] else None


def _holds_run(folder: Path) -> bool:
    """Both files begin with the format's name, so a damaged run is still known for one."""
    for path in (folder / CONFIG, folder / WEIGHTS):
        if path.is_file():
            with path.open("rb") as file:
                if f'"format":"{FORMAT}"'.encode() in b"".join(file.read(256).split()):
                    return True
    return False


def _json(value: Any) -> bytes:
    return (json.dumps(value, indent=2, allow_nan=False) + "\n").encode()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _checksum(config: dict[str, Any]) -> str:
    """Of the values, not the text: other indentation or line ends change nothing."""
    values = {key: value for key, value in config.items() if key != "checksum"}
    return _digest(json.dumps(values, sort_keys=True, separators=(",", ":")).encode())
