"""`fit` and `tune`. To follow a training from its start, read `train`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import timedelta
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import torch

from gkat.api.model import Model
from gkat.api.warnings import Warnings
from gkat.data.dataset import Dataset
from gkat.data.schema import TargetKind
from gkat.data.warnings import find_warnings
from gkat.errors import InputError
from gkat.io import as_dataset
from gkat.loaders.memory import Memory
from gkat.report.file_names import without_folders
from gkat.report.progress import Terminal
from gkat.report.saving import analyse
from gkat.runs.checkpoint import Checkpoint
from gkat.runs.fit import fit as fit_job
from gkat.runs.folder import load_run
from gkat.runs.job import prepare
from gkat.runs.journal import Journal
from gkat.runs.options import Options
from gkat.runs.output import Output
from gkat.runs.trials import Budget
from gkat.runs.tune import Search
from gkat.training.callbacks import Callbacks
from gkat.training.device import choose_device
from gkat.training.distributed import ALONE, join, own_device, require_alone


def fit(
    data: Any,
    *,
    target: str | Sequence[str] = (),
    task: TargetKind | None = None,
    ignore: str | Sequence[str] = (),
    knn: str | Sequence[str] = (),
    text_model: str | None = None,
    relation: str | None = None,
    examples: Any = None,
    label_delay: str | float | timedelta | None = None,
    seed: int = 0,
    epochs: int | None = None,
    model: str | None = None,
    kernel: str | None = None,
    kernel_options: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    ensemble: int = 1,
    threshold: float | str | None = None,
    folds: int | None = None,
    init: str | PathLike[str] | None = None,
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
        task: "classification", "regression" or "links"; by default the targets' values decide.
        ignore: Columns or attributes that are not inputs.
        knn, text_model, relation, examples, label_delay: As for `gkat.read`.
        seed: Sets the split, the initial weights and every draw in training.
        epochs: The most epochs to train for; by default it follows the data.
        model: "auto", the default, blends "gkat", the network, with "trees". Or either of those
            alone, "paper" or "graphormer".
        kernel: The name of a graph kernel, such as "diffusion"; by default it follows the model.
        kernel_options: Arguments of that kernel's class, such as `{"t": 2.0}`.
        settings: Hyperparameters to fix in place of the defaults, such as `{"layers": 4}`.
        ensemble: Train this many models on the same split, and average their predictions.
        threshold: The probability from which the positive class is predicted, or a goal that
            chooses it on validation: "precision=0.9", "recall=0.8", "flagged=0.01" or "f1".
        folds: Also cross-validate in this many folds, which takes as many more trainings.
        init: A run folder, whose network and encoding of the inputs this one starts from.
        out: A folder that keeps a checkpoint, and in the end the run.
        resume: Continue from the checkpoint in `out`, if there is one.
        overwrite: Replace the run in `out`.
        precision: "bf16" and "fp16" train in mixed precision, which pays on a GPU.
        memory: The most to take: bytes, or a size such as "2GB". A graph that needs more is trained
            in mini-batches. By default, most of the machine's or the container's.
        device: By default a CUDA device if there is one, otherwise the CPU.
        progress: Print what was read, the progress and the scores.
    """
    return _from_python(locals(), None)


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
    knn: str | Sequence[str] = (),
    text_model: str | None = None,
    relation: str | None = None,
    examples: Any = None,
    label_delay: str | float | timedelta | None = None,
    seed: int = 0,
    epochs: int | None = None,
    model: str | None = None,
    kernel: str | None = None,
    kernel_options: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    ensemble: int = 1,
    threshold: float | str | None = None,
    precision: Literal["fp32", "bf16", "fp16"] = "fp32",
    memory: int | str | None = None,
    device: str | torch.device | None = None,
    progress: bool = True,
) -> Model:
    """Search for the hyperparameters with the lowest validation error, and return their model.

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
    return _from_python(locals(), Budget(trials, time))


def _from_python(arguments: dict[str, Any], budget: Budget | None) -> Model:
    def pick(*names: str) -> dict[str, Any]:
        return {name: arguments[name] for name in names}

    options = Options(**pick(*inspect.signature(Options).parameters.keys() & arguments.keys()))
    reading = pick(
        "target", "task", "ignore", "knn", "text_model", "relation", "examples", "label_delay"
    )
    read_data = partial(as_dataset, arguments["data"], **reading)
    model = train(read_data, options, budget, **pick("out", "resume", "overwrite", "progress"))
    assert model is not None
    return model


def train(
    read_data: Callable[[], Dataset],
    options: Options,
    budget: Budget | None,
    out: str | PathLike[str] | None,
    resume: bool,
    overwrite: bool,
    *,
    progress: bool = True,
    as_command: bool = False,
) -> Model | None:
    """`fit`, `tune` (with a `budget`) and their commands. The folder is checked before the data
    is read. A command joins the processes of torchrun, of which only the leader gets the model."""
    if resume and out is None:
        kept = "checkpoint" if budget is None else "search"
        raise InputError(f"resume needs out, the folder that holds the {kept}.")
    if as_command and budget is not None:
        require_alone()
    device = choose_device(own_device(options.device) if as_command else options.device)
    with join(device) if as_command else nullcontext(ALONE) as group:
        if options.folds and group.size > 1:
            raise InputError("--folds trains in one process. Start it without torchrun.")
        memory = Memory.of(options.memory, device, group.local_size)
        callbacks = Terminal() if progress and group.leads else Callbacks()
        afterwards = callbacks if as_command else Warnings()
        output, journal = Output(), None
        if out is not None and budget is not None:
            output = journal = Journal(Path(out).expanduser(), resume, overwrite)
        elif out is not None:
            output = Checkpoint(Path(out).expanduser(), resume, overwrite, group)
        search = None if budget is None else Search(budget, journal)

        job = output.open(prepare(read_data(), options, device, memory, group, callbacks))
        if job is None:
            assert output.folder is not None
            return Model(load_run(output.folder, device, memory)) if group.leads else None
        task = job.problem.task
        doubts = find_warnings(task.data, task.encoder.targets, job.split)
        for doubt in doubts:
            callbacks.on_stage("Warning", doubt)
        with output.holding(job):
            if (result := fit_job(job, search)) is None:
                return None
            run, sheet = result
            assert run.metrics is not None
            notes = without_folders(run.metrics["notes"], task.data.paths)
            run = replace(run, metrics=run.metrics | {"notes": notes, "warnings": doubts})
            model = Model(run, analyse(job, sheet, run.decisions), afterwards)
            if output.folder is not None:
                model.save(output.folder, output.may_overwrite())
        return model
