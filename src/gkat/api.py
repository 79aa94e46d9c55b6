"""`read`, `fit`, `tune` and `load`, and the fitted model."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import polars as pl
import torch

from gkat.data import TargetKind
from gkat.errors import InputError
from gkat.io import as_dataset, read
from gkat.io.options import as_names
from gkat.report.picture_files import picture_format
from gkat.report.saving import save_run
from gkat.training.budget import Budget
from gkat.training.checkpoint import Checkpoint
from gkat.training.device import choose_device
from gkat.training.display import Display
from gkat.training.embeddings import embed
from gkat.training.explanation import explain
from gkat.training.files import write_file
from gkat.training.folder import METRICS, load_run, lost
from gkat.training.journal import Journal
from gkat.training.memory import Memory
from gkat.training.problem import Choices
from gkat.training.reading import Reading, read_object
from gkat.training.recipe import usable_settings
from gkat.training.resumable import train_into
from gkat.training.run import Run, train_run
from gkat.training.team import ALONE
from gkat.training.tuning import tune_run

__all__ = ["Model", "fit", "load", "read", "tune"]


class Model:
    """A fitted model. `gkat.fit`, `gkat.tune` and `gkat.load` make one."""

    def __init__(self, run: Run) -> None:
        self._run = run

    @property
    def metrics(self) -> dict[str, Any]:
        """The scores from training, as in metrics.json: `metrics["test"]["accuracy"]`."""
        if self._run.metrics is None:
            if not self._run.finished:
                raise InputError("This run was stopped before it was scored. Resume it first.")
            raise lost(METRICS)
        return copy.deepcopy(self._run.metrics)

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that it was trained with, as `fit(settings=...)` takes them."""
        return usable_settings(self._run.recipe, (self._run.encoder.schema.target.level == "graph"))

    def predict(
        self, data: Any, known_labels: Literal["auto", "stored", "none"] = "auto"
    ) -> pl.DataFrame:
        """One row for each node or graph of `data`, in its order.

        The columns are the id, then `<target>_pred` and, for classes, `<target>_prob_<class>`.
        An ensemble adds its spread, `<target>_std`.
        `data` is anything that `fit` takes. It may be a new graph, and needs no targets.
        What had to be decided on the way, such as an unseen category, comes as a warning.

        A model may take its stored training labels as inputs. With `known_labels="auto"` it does
        on the graph of training, even if that has grown, and warns on any other. "stored" uses
        them wherever an id matches, and "none" never. Labels in `data` are never read.
        """
        run = self._run
        dataset = read_object(run.encoder, run.reading, data)
        table, notes = run.predict(dataset, known_labels, Display(False))
        _warn(notes)
        return table

    def explain(
        self,
        data: Any,
        node: object,
        *,
        top: int | None = None,
        plot: str | PathLike[str] | None = None,
        known_labels: Literal["auto", "stored", "none"] = "auto",
    ) -> pl.DataFrame:
        """The nodes that one prediction attended to, the weightiest first.

        The columns are `node`, `weight`, `hops` and `kind`, then each head's weight. A graph's
        nodes have no `hops`, and a molecule has `atom` and `element` in place of `node`.
        `kind` is "attention"; or, for a model that has none, "smoothing" or "influence".
        Attention is one path through the model, and no proof of cause.

        Args:
            data, known_labels: As for `predict`.
            node: The id of a node or of a graph, or a molecule's SMILES in any spelling.
            top: Keep only so many rows.
            plot: Also draw them in this .png, .svg or .pdf file, replacing any that is there.
        """
        if top is not None and (not isinstance(top, Integral) or top < 1):
            raise InputError(f"top must be a whole number of at least 1, not {top!r}.")
        run, path = self._run, None if plot is None else Path(plot).expanduser()
        form = "" if path is None else picture_format(path)
        dataset = read_object(run.encoder, run.reading, data)
        found = explain(run, dataset, node, known_labels, Display(False))
        _warn(found.notes)
        if path is not None:
            from gkat.report.explanation_plot import draw  # matplotlib is slow to load

            write_file(path, draw(found, top, form))
        return found.table if top is None else found.table.head(top)

    def embed(
        self,
        data: Any,
        *,
        level: Literal["node", "graph"] | None = None,
        known_labels: Literal["auto", "stored", "none"] = "auto",
    ) -> pl.DataFrame:
        """The last hidden state of each node or graph: the id, `embedding_0`, `embedding_1`...

        An ensemble gives its models' embeddings side by side.

        Args:
            data, known_labels: As for `predict`.
            level: With "node", a model of graphs gives a row for each of their nodes or atoms.
        """
        run = self._run
        dataset = read_object(run.encoder, run.reading, data)
        table, notes = embed(run, dataset, level, known_labels, Display(False))
        _warn(notes)
        return table

    def save(self, folder: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the run folder, whole or not at all. Only `overwrite` replaces an earlier run."""
        save_run(self._run, Path(folder).expanduser(), overwrite)

    def __repr__(self) -> str:
        targets = [target.name for target in self._run.encoder.targets]
        return f"<gkat.Model of {targets}: {self._run.recipe.describe()}>"


def fit(
    data: Any,
    *,
    target: str | Sequence[str] = (),
    task: TargetKind | None = None,
    ignore: str | Sequence[str] = (),
    seed: int = 0,
    epochs: int | None = None,
    model: str | None = None,
    kernel: str | None = None,
    kernel_options: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    ensemble: int = 1,
    out: str | PathLike[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    precision: Literal["fp32", "bf16", "fp16"] = "fp32",
    memory: int | str | None = None,
    device: str | torch.device | None = None,
    progress: bool = True,
) -> Model:
    """Train a model, stopping early on validation. Global random state is left as it was.

    Args:
        data: What `gkat.read` returns, a path, a frame of SMILES, a PyG `Data`, dataset or
            loader, or a networkx graph or a list of them.
        target: The columns or attributes to predict, unless `data` already has its targets.
        task: "classification" or "regression"; by default the targets' values decide.
        ignore: Columns or attributes that are not inputs.
        seed: Sets the split, the initial weights and every draw in training.
        epochs: The most epochs to train for; by default it follows the data.
        model: "gkat", the default; "paper"; or "graphormer".
        kernel: The name of a graph kernel, such as "diffusion"; by default it follows the model.
        kernel_options: Arguments of that kernel's class, such as `{"t": 2.0}`.
        settings: Overrides what the rules choose for the data, such as `{"layers": 4}`.
        ensemble: Train this many models on the same split, and average their predictions.
        out: A folder that keeps a checkpoint, and in the end the run.
        resume: Continue from the checkpoint in `out`, if there is one.
        overwrite: Replace the run in `out`.
        precision: "bf16" and "fp16" train in mixed precision, which pays on a GPU.
        memory: The most to take: bytes, or a size such as "2GB". A graph that needs more is trained
            in mini-batches. By default, most of the machine's or the container's.
        device: By default a CUDA device if there is one, otherwise the CPU.
        progress: Print what was read, the progress and the scores.
    """
    room = Memory.of(memory, where := choose_device(device))
    choices = Choices(
        seed, epochs, model, kernel, kernel_options, settings, ensemble, room, precision
    )
    folder = _folder(out, resume, "checkpoint")
    checkpoint = None if folder is None else Checkpoint(folder, resume, overwrite, ALONE)
    dataset = as_dataset(data, target=target, task=task, ignore=ignore)
    job = dataset, Reading(as_names(target), as_names(ignore)), choices, where, Display(progress)
    run = train_run(*job) if checkpoint is None else train_into(checkpoint, *job, save_run)
    assert run is not None
    return Model(run)


def tune(
    data: Any,
    *,
    trials: int | None = None,
    time: float | str | None = None,
    out: str | PathLike[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    target: str | Sequence[str] = (),
    task: TargetKind | None = None,
    ignore: str | Sequence[str] = (),
    seed: int = 0,
    epochs: int | None = None,
    model: str | None = None,
    kernel: str | None = None,
    kernel_options: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    ensemble: int = 1,
    precision: Literal["fp32", "bf16", "fp16"] = "fp32",
    memory: int | str | None = None,
    device: str | torch.device | None = None,
    progress: bool = True,
) -> Model:
    """Search for the settings with the lowest validation error, and return that trial's model.

    The first trial is what `fit` would train, and the arguments not listed here are those of `fit`.
    Test rows are scored once, at the end. It needs Optuna: `pip install 'gkat[tune]'`.

    Args:
        trials: The most trials; 20 if there is no `time` either. Alone, it gives the same model
            each time.
        time: How long to search: seconds, or a duration such as "10m" or "2h".
        out: A folder that keeps each finished trial, and in the end the run.
        resume: Continue the search in `out`, if there is one. Its trials and their time count.
        overwrite: Replace the run and the search in `out`.
        settings: These are fixed, and the search varies the others.
        ensemble: Train this many models with the best settings.
    """
    where, budget = choose_device(device), Budget(trials, time)
    room = Memory.of(memory, where)
    choices = Choices(
        seed, epochs, model, kernel, kernel_options, settings, ensemble, room, precision
    )
    folder = _folder(out, resume, "search")
    journal = None if folder is None else Journal(folder, resume, overwrite)
    dataset = as_dataset(data, target=target, task=task, ignore=ignore)
    reading = Reading(as_names(target), as_names(ignore))
    run = tune_run(dataset, reading, choices, budget, journal, where, Display(progress))
    if journal:
        save_run(run, journal.path.parent, journal.replaces_run)
    return Model(run)


def load(
    folder: str | PathLike[str],
    device: str | torch.device | None = None,
    *,
    memory: int | str | None = None,
) -> Model:
    """Open a run folder that `gkat train` or `Model.save` wrote. Nothing in it is unpickled.

    A graph that needs more than `memory`, given as to `fit`, is predicted layer by layer.
    """
    where = choose_device(device)
    return Model(load_run(Path(folder).expanduser(), where, Memory.of(memory, where)))


def _folder(out: str | PathLike[str] | None, resume: bool, kept: str) -> Path | None:
    if resume and out is None:
        raise InputError(f"resume needs out, the folder that holds the {kept}.")
    return None if out is None else Path(out).expanduser()


def _warn(notes: Sequence[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=3)
