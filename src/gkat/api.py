"""`read`, `fit` and `load`, and the fitted model."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl
import torch

from gkat.data import Task, as_dataset, read
from gkat.training.device import choose_device
from gkat.training.display import Display
from gkat.training.folder import METRICS, load_run, lost, save_run
from gkat.training.reading import Reading, read_object
from gkat.training.run import Run, train_run

__all__ = ["Model", "fit", "load", "read"]


class Model:
    """A fitted model. `gkat.fit` and `gkat.load` make one."""

    def __init__(self, run: Run) -> None:
        self._run = run

    @property
    def metrics(self) -> dict[str, Any]:
        """The scores from training, as in metrics.json: `metrics["test"]["accuracy"]`."""
        if self._run.metrics is None:
            raise lost(METRICS)
        return copy.deepcopy(self._run.metrics)

    def predict(self, data: Any) -> pl.DataFrame:
        """One row for each node or graph of `data`, in its order.

        The columns are the id, then `<target>_pred` and, for classes, `<target>_prob_<class>`.
        `data` is anything that `fit` takes. It may be a new graph, and needs no targets.
        What had to be decided on the way, such as an unseen category, comes as a warning.
        """
        run = self._run
        table, notes = run.predict(read_object(run.encoder, run.reading, data))
        for note in notes:
            warnings.warn(note, stacklevel=2)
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
    task: Task | None = None,
    ignore: str | Sequence[str] = (),
    seed: int = 0,
    epochs: int | None = None,
    model: str | None = None,
    kernel: str | None = None,
    kernel_options: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str | torch.device | None = None,
    progress: bool = True,
) -> Model:
    """Train a model, stopping early on validation. Global random state is left as it was.

    Args:
        data: What `gkat.read` returns, a path, a PyG `Data`, dataset or loader, or a networkx
            graph or a list of them.
        target: The columns or attributes to predict, unless `data` already has its targets.
        task: "classification" or "regression"; by default the targets' values decide.
        ignore: Columns or attributes that are not inputs.
        seed: Sets the split, the initial weights and every draw in training.
        epochs: The most epochs to train for; by default it follows the data.
        model: "gkat", the default; "paper"; or "graphormer".
        kernel: The name of a graph kernel, such as "diffusion"; by default it follows the model.
        kernel_options: Arguments of that kernel's class, such as `{"t": 2.0}`.
        device: By default a CUDA device if there is one, otherwise the CPU.
        progress: Print what was read, the progress and the scores.
    """
    where = choose_device(device)
    dataset = as_dataset(data, target=target, task=task, ignore=ignore)
    reading, display = Reading(_names(target), _names(ignore)), Display(progress)
    run = train_run(
        dataset,
        reading,
        seed=seed,
        epochs=epochs,
        device=where,
        display=display,
        settings=dict(settings or {}),
        model=model,
        kernel=kernel,
        kernel_options=kernel_options,
    )
    return Model(run)


def load(folder: str | PathLike[str], device: str | torch.device | None = None) -> Model:
    """Open a run folder that `gkat train` or `Model.save` wrote. Nothing in it is unpickled."""
    return Model(load_run(Path(folder).expanduser(), choose_device(device)))


def _names(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names or ()]
