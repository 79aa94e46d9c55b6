"""`read`, `fit`, `tune`, `load` and `Model`. The commands come through here too.

To follow a training from its start, read `train`.
"""

import copy
import inspect
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import polars as pl
import torch

from gkat.atomic import check_output, write_file
from gkat.data.dataset import Dataset
from gkat.data.schema import TargetKind
from gkat.data.warnings import find_warnings
from gkat.errors import InputError
from gkat.explain.explanation import Explanation, explain
from gkat.explain.pair import explain_pair
from gkat.io import as_dataset, read, read_as
from gkat.io.tables.unusable import refuse_unusable
from gkat.loaders.memory import Memory
from gkat.notes import collect_notes
from gkat.report.file_names import without_folders
from gkat.report.picture_files import picture_format
from gkat.report.progress import Terminal
from gkat.report.saving import Analysis, analyse, save_with_report
from gkat.runs.checkpoint import Checkpoint
from gkat.runs.fit import fit as fit_job
from gkat.runs.folder import CHECKPOINT, FILES, METRICS, load_run, lost
from gkat.runs.job import prepare
from gkat.runs.journal import JOURNAL, Journal
from gkat.runs.links import is_about_links, predict_links
from gkat.runs.options import Options
from gkat.runs.output import Output
from gkat.runs.run import Inputs, Run
from gkat.runs.trials import Budget
from gkat.runs.tune import Search
from gkat.tasks.pairs.link import ASSUMED
from gkat.training.callbacks import Callbacks
from gkat.training.device import choose_device
from gkat.training.distributed import ALONE, join, own_device, require_alone

__all__ = ["Model", "fit", "load", "read", "tune"]


def fit(
    data: Any,
    *,
    target: str | Sequence[str] = (),
    task: TargetKind | None = None,
    ignore: str | Sequence[str] = (),
    knn: str | Sequence[str] = (),
    text_model: str | None = None,
    relation: str | None = None,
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
) -> "Model":
    """Train a model, stopping early on validation. Global random state is left as it was.

    Args:
        data: What `gkat.read` returns, a path, a frame of SMILES, a PyG `Data`, dataset or
            loader, or a networkx graph or a list of them.
        target: The columns or attributes to predict, unless `data` already has its targets.
        task: "classification", "regression" or "links"; by default the targets' values decide.
        ignore: Columns or attributes that are not inputs.
        knn, text_model, relation: As for `gkat.read`.
        seed: Sets the split, the initial weights and every draw in training.
        epochs: The most epochs to train for; by default it follows the data.
        model: "auto", the default, blends "gkat", the network, with "trees". Or either of those
            alone, "paper" or "graphormer".
        kernel: The name of a graph kernel, such as "diffusion"; by default it follows the model.
        kernel_options: Arguments of that kernel's class, such as `{"t": 2.0}`.
        settings: Hyperparameters to fix in place of the defaults, such as `{"layers": 4}`.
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
) -> "Model":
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


def _from_python(arguments: dict[str, Any], budget: Budget | None) -> "Model":
    def pick(*names: str) -> dict[str, Any]:
        return {name: arguments[name] for name in names}

    options = Options(**pick(*inspect.signature(Options).parameters.keys() - {"raw"}))
    reading = pick("target", "task", "ignore", "knn", "text_model", "relation")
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
) -> "Model | None":
    """`fit`, `tune` (with a `budget`) and their commands. The folder is checked before the data
    is read. A command joins the processes of torchrun, of which only the leader gets the model."""
    if resume and out is None:
        kept = "checkpoint" if budget is None else "search"
        raise InputError(f"resume needs out, the folder that holds the {kept}.")
    if as_command and budget is not None:
        require_alone()
    device = choose_device(own_device(options.device) if as_command else options.device)
    with join(device) if as_command else nullcontext(ALONE) as group:
        memory = Memory.of(options.memory, device, group.local_size)
        callbacks = Terminal() if progress and group.leads else Callbacks()
        afterwards = callbacks if as_command else _Warnings()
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
            model = Model(run, analyse(job, sheet), afterwards)
            if output.folder is not None:
                model.save(output.folder, output.may_overwrite())
        return model


def load(
    folder: str | PathLike[str],
    device: str | torch.device | None = None,
    *,
    memory: int | str | None = None,
) -> "Model":
    """Open a run folder that `gkat train` or `Model.save` wrote. Nothing in it is unpickled.

    A graph that needs more than `memory`, given as to `fit`, is predicted layer by layer.
    """
    return Model(_load(folder, device, memory))


@dataclass(frozen=True)
class Files:
    """A command's data, not read yet."""

    flags: Mapping[str, Any]
    """The keywords of `read` that the user typed."""
    paths: Sequence[Path]


def load_for_command(
    folder: Path,
    data: Files,
    out: Path,
    *,
    overwrite: bool,
    device: str | None,
    memory: str | None = None,
    callbacks: Callbacks | None = None,
) -> "Model":
    """`load` for a command that writes the file `out`. A bad one is refused first."""
    require_alone()
    own = [folder.expanduser() / name for name in (*FILES, JOURNAL, CHECKPOINT)]
    check_output(out, overwrite, keep=[*data.paths, *own])
    return Model(_load(folder, device, memory), callbacks=callbacks or Terminal())


def explanation(model: "Model", data: Any, node: object, known_labels: str) -> Explanation:
    """All that `Model.explain` finds, of which it returns the table."""
    inputs = model._inputs(data, known_labels)
    return (explain_pair if inputs.task.data.pairs else explain)(model._run, inputs, node)


class Model:
    """A fitted model. `gkat.fit`, `gkat.tune` and `gkat.load` make one."""

    def __init__(
        self, run: Run, analysis: Analysis = None, callbacks: Callbacks | None = None
    ) -> None:
        self._run, self._analysis, self._callbacks = run, analysis, callbacks or _Warnings()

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
        """The hyperparameters that it was trained with, as `fit(settings=...)` takes them."""
        return self._run.settings

    def predict(
        self,
        data: Any,
        known_labels: Literal["auto", "stored", "none"] = "auto",
        *,
        pairs: Any = None,
        top: int | None = None,
    ) -> pl.DataFrame:
        """One row for each node, graph or edge of `data`, in its order.

        The columns are the id, then `<target>_pred` and, for classes, `<target>_prob_<class>`.
        An ensemble adds its spread, `<target>_std`.
        `data` is anything that `fit` takes. It may be a new graph, and needs no targets.
        What had to be decided on the way, such as an unseen category, comes as a warning.

        A model may take its stored training labels as inputs. With `known_labels="auto"` it does
        on the graph of training, even if that has grown, and warns on any other. "stored" uses
        them wherever an id matches, and "none" never. Labels in `data` are never read.

        A model of a table with `knn` links new rows to the training table's too, unless "none".

        A model of links takes `pairs` or `top`. Its `link_prob` assumes that half of all pairs are
        links, and that the others are drawn evenly.

        Args:
            pairs: A table of sources and targets, or a list of pairs of ids. The columns are then
                `source`, `target` and `link_prob`, in that order of rows.
            top: So many new links for each node: `source`, `target`, `rank` and `link_prob`.
        """
        if is_about_links(self._run, pairs, top):
            links: Any = self._inputs(data, known_labels).task
            with collect_notes() as notes:
                table = predict_links(self._run, links, pairs, top)
            self._callbacks.on_notes(note.text for note in notes)
            self._callbacks.on_stage("Links", ASSUMED)
            return table
        task, known, *_ = inputs = self._inputs(data, known_labels)
        predictions = self._run.model.predict(task, known, self._run.memory)
        return inputs.own(task.prediction_table(*predictions))

    def explain(
        self,
        data: Any,
        node: object,
        *,
        top: int | None = None,
        plot: str | PathLike[str] | None = None,
        known_labels: Literal["auto", "stored", "none"] = "auto",
    ) -> pl.DataFrame:
        """The nodes that one prediction attended to, in order of weight.

        The columns are `node`, `weight`, `hops` and `kind`, then each head's weight. A graph's
        nodes have no `hops`, and a molecule has `atom` and `element` in place of `node`.
        `kind` is "attention"; or, for a model that has none, "smoothing", "influence" or "walks".
        Attention is one path through the model, and no proof of cause.

        Args:
            data, known_labels: As for `predict`.
            node: The id of a node or of a graph, or a molecule's SMILES in any spelling. For
                links and edges, `(source, target)`: the nodes that both reach then have a `path`.
            top: Keep only so many rows.
            plot: Also draw them in this .png, .svg or .pdf file, replacing any that is there.
        """
        if top is not None and (not isinstance(top, Integral) or top < 1):
            raise InputError(f"top must be a whole number of at least 1, not {top!r}.")
        path = None if plot is None else Path(plot).expanduser()
        form = "" if path is None else picture_format(path)
        found = explanation(self, data, node, known_labels)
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

        An ensemble gives its models' embeddings side by side. A model of pairs embeds the nodes.

        Args:
            data, known_labels: As for `predict`.
            level: With "node", a model of graphs gives a row for each of their nodes or atoms.
        """
        task, known, *_ = inputs = self._inputs(data, known_labels)
        embed = partial(self._run.model.embed, task, known, self._run.memory)
        return inputs.own(task.embedding_table(embed, level))

    def save(self, folder: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the run folder, whole or not at all. Only `overwrite` replaces an earlier run."""
        path = Path(folder).expanduser()
        with collect_notes() as notes:
            names = save_with_report(self._run, self._analysis, path, overwrite)
        self._callbacks.on_notes(note.text for note in notes)
        self._callbacks.on_stage("Saved", f"{path}: {', '.join(names)}")

    def __repr__(self) -> str:
        targets = [target.name for target in self._run.encoder.targets]
        return f"<gkat.Model of {targets}: {self._run.config.describe()}>"

    def _inputs(self, data: Any, known_labels: str) -> Inputs:
        schema, callbacks = self._run.encoder.schema, self._callbacks
        dataset = (
            read_as(schema, **data.flags) if isinstance(data, Files) else read_as(schema, data)
        )
        encoder = self._run.encoder
        columns = [*encoder.node_columns, *encoder.edge_columns, *encoder.graph_columns]
        refuse_unusable((column.name for column in columns), dataset.reader_notes)
        if not isinstance(data, Dataset):
            callbacks.on_read(dataset)
        with collect_notes() as notes:
            inputs = self._run.inputs(dataset, known_labels, callbacks)
        callbacks.on_notes(note.text for note in notes)
        return inputs


class _Warnings(Callbacks):
    """What a command would print as a note comes to Python's caller as a warning."""

    def on_read(self, data: Dataset) -> None:
        if data.unreadable is not None:  # The caller cannot see why predictions are empty.
            self.on_notes(["\n".join(data.notes)])

    def on_notes(self, notes: Iterable[str]) -> None:
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_code.co_filename == __file__:
            frame, level = frame.f_back, level + 1
        for note in notes:
            warnings.warn(note, stacklevel=level)


def _load(folder: str | PathLike[str], device: Any, memory: int | str | None) -> Run:
    where = choose_device(device)
    return load_run(Path(folder).expanduser(), where, Memory.of(memory, where))
