"""`load` and `Model`."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import polars as pl
import torch

from gkat.api.service import Service, require_nodes
from gkat.api.warnings import Warnings, telling
from gkat.atomic import write_file
from gkat.data.dataset import Dataset
from gkat.errors import InputError
from gkat.explain.explanation import Explanation, Question
from gkat.explain.pair import explain_pair
from gkat.explain.row import explain_row, lone_molecule
from gkat.io import read_as, read_labelled
from gkat.io.tables.unusable import refuse_unusable
from gkat.loaders.memory import Memory
from gkat.report.picture_files import picture_format
from gkat.report.saving import Analysis, save_with_report
from gkat.report.shading import Shading
from gkat.runs.evaluation import evaluate, takes_pairs
from gkat.runs.folder import METRICS, load_run, lost
from gkat.runs.links import is_about_links, predict_links
from gkat.runs.next_links import predict_next
from gkat.runs.run import Inputs, KnownLabelsMode, Run
from gkat.tasks.pairs.link import ASSUMED
from gkat.training.callbacks import Callbacks
from gkat.training.device import choose_device


@dataclass(frozen=True)
class Files:
    """A command's data, not read yet."""

    flags: Mapping[str, Any]
    """The keywords of `read` that the user typed."""
    paths: Sequence[Path]


class Model:
    """A fitted model. `gkat.fit`, `gkat.tune` and `gkat.load` make one."""

    def __init__(
        self, run: Run, analysis: Analysis = None, callbacks: Callbacks | None = None
    ) -> None:
        self._run, self._analysis, self._callbacks = run, analysis, callbacks or Warnings()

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
        known_labels: KnownLabelsMode = "auto",
        *,
        pairs: Any = None,
        top: int | None = None,
        interval: float | None = None,
        threshold: float | str | None = None,
        examples: Any = None,
    ) -> pl.DataFrame:
        """One row for each node, graph or edge of `data`, in its order.

        The columns are the id, then `<target>_pred` and, for classes, `<target>_prob_<class>`.
        An ensemble adds its spread, `<target>_std`.
        `data` is anything that `fit` takes. It may be a new graph, and needs no targets.
        What had to be decided on the way, such as an unseen category, comes as a warning.

        A model may take its stored training labels as inputs. With `known_labels="auto"` it does
        on the graph of training, even if that has grown, and warns on any other. "stored" uses
        them wherever an id matches, and "none" never. Labels in `data` are read only with "all",
        which adds them to those of "auto", so newly confirmed ones count without training again.

        A model of a table with `knn` links new rows to the training table's too, unless "none".

        A model of links takes `pairs` or `top`. Its `link_prob` assumes that half of all pairs are
        links, and that the others are drawn evenly.

        Args:
            pairs: A table of sources and targets, or a list of pairs of ids. The columns are then
                `source`, `target` and `link_prob`, in that order of rows.
            top: So many new links for each node: `source`, `target`, `rank` and `link_prob`.
            interval: A share such as 0.9. It adds `<target>_low` and `<target>_high`, or for
                classes `<target>_set`, which hold the truth for about that share of rows.
            threshold: As for `fit`, in place of the stored one.
            examples: For a model that was trained with them, a table of ids and times in place of
                those of `data`. The result has a row for each.
        """
        about_links = is_about_links(self._run, pairs, top, interval)
        links = predict_next if self._run.encoder.schema.temporal else predict_links
        with telling(self._callbacks):
            run = self._run.asked(interval, threshold)
        inputs: Any = self._inputs(data, known_labels, examples=examples)
        with telling(self._callbacks):
            table = links(run, inputs.task, pairs, top) if about_links else run.predict(inputs)
        if about_links:
            self._callbacks.on_stage("Links", ASSUMED)
        return table

    def evaluate(
        self,
        data: Any,
        known_labels: Literal["auto", "stored", "none"] = "auto",
        *,
        pairs: Any = None,
        examples: Any = None,
    ) -> dict[str, Any]:
        """Score the model on the labelled rows of `data` that it did not train or validate on.

        The result is like `metrics["test"]`, with `baselines` on the same rows, the run's own
        `test` scores, each input's `drift`, and `warnings` about those that have drifted.

        Args:
            data, known_labels, examples: As for `predict`, but with the targets.
            pairs: For a model of links, those that have come since `data`.
        """
        if known_labels == "all":
            raise InputError("Labels that are scored cannot be inputs too. Leave out 'all'.")
        inputs = self._inputs(data, known_labels, not takes_pairs(self._run, pairs), examples)
        with telling(self._callbacks):
            scores = evaluate(self._run, inputs, pairs)
        self._callbacks.on_warnings(scores["warnings"])
        return scores

    def serve(self, data: Any, known_labels: KnownLabelsMode = "auto") -> Service:
        """Keep a graph loaded, to score a few nodes at a time while it grows.

        It takes about as long as `predict`, whose arguments these are. It needs node targets.
        """
        require_nodes(self._run)
        return Service(self._run, self._inputs(data, known_labels), self._callbacks)

    def effects(
        self,
        data: Any,
        node: object,
        *,
        target: str | None = None,
        top: int | None = None,
        plot: str | PathLike[str] | None = None,
        known_labels: KnownLabelsMode = "auto",
    ) -> pl.DataFrame:
        """What one prediction owes to each neighbour, column or atom, the largest first.

        Each is replaced by an ordinary one, and the whole model predicts again. `effect` is the
        prediction less that one, in the target's units or in log-odds, and `without` is the value
        or the probability then. The other columns are `id`, `kind`, `type`, `label` and
        `replacement`.

        Args:
            data, node, top, plot, known_labels: As for `explain`.
            target: Of several, the one to explain. By default the first.
        """
        question = Question(node, effects=True, weights=plot is not None, target=target)
        found = self._drawn(data, question, known_labels, top, plot, Shading.of_effects)
        assert found.effects is not None
        return found.effects.table.drop("place")[:top]

    def comparable(
        self,
        data: Any,
        node: object,
        *,
        target: str | None = None,
        known_labels: KnownLabelsMode = "auto",
    ) -> pl.DataFrame:
        """Up to ten labelled nodes that a node's prediction drew on.

        The columns are `id`, `label`, `weight`, `hops` and `by`: "attention", or "walks" if the
        model gave no labelled node any. The arguments are those of `effects`.
        """
        require_nodes(self._run)
        found = self._explained(data, Question(node, False, True, target), known_labels)
        assert found.comparable is not None
        return found.comparable.drop("place")

    def explain(
        self,
        data: Any,
        node: object,
        *,
        top: int | None = None,
        plot: str | PathLike[str] | None = None,
        known_labels: KnownLabelsMode = "auto",
    ) -> pl.DataFrame:
        """The nodes that one prediction attended to, in order of weight.

        The columns are `node`, `weight`, `hops` and `kind`, then each head's weight. A graph's
        nodes have no `hops`, and a molecule has `atom` and `element` in place of `node`.
        `kind` is "attention"; or, for a model that has none, "smoothing", "influence" or "walks".
        Attention is one path through the network, and no proof of cause: see `effects`.

        Args:
            data, known_labels: As for `predict`. A SMILES needs no row, and `data` may be None.
            node: The id of a node or of a graph, or a molecule's SMILES in any spelling. For
                links and edges, `(source, target)`: the nodes that both reach then have a `path`.
            top: Keep only so many rows.
            plot: Also draw them in this .png, .svg or .pdf file, replacing any that is there.
        """
        found = self._drawn(
            data, Question(node, False, True), known_labels, top, plot, Shading.of_weights
        )
        if found.attended is None:
            raise InputError(f"The {self._run.config.model} model has no attention. See effects.")
        return found.attended.table[:top]

    def embed(
        self,
        data: Any,
        *,
        level: Literal["node", "graph"] | None = None,
        known_labels: KnownLabelsMode = "auto",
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
        with telling(self._callbacks):
            names = save_with_report(self._run, self._analysis, path, overwrite)
        self._callbacks.on_stage("Saved", f"{path}: {', '.join(names)}")

    def __repr__(self) -> str:
        targets = [target.name for target in self._run.encoder.targets]
        return f"<gkat.Model of {targets}: {self._run.config.describe()}>"

    def _inputs(
        self, data: Any, known_labels: str, labelled: bool = False, examples: Any = None
    ) -> Inputs:
        encoder, callbacks = self._run.encoder, self._callbacks
        labelled = labelled or (known_labels == "all" and self._run.takes_labels)
        read = partial(read_labelled if labelled else read_as, encoder.schema)
        more = {} if examples is None else {"examples": examples}
        dataset = read(**data.flags) if isinstance(data, Files) else read(data, **more)
        columns = [*encoder.node_columns, *encoder.edge_columns, *encoder.graph_columns]
        refuse_unusable((column.name for column in columns), dataset.reader_notes)
        if not isinstance(data, Dataset):
            callbacks.on_read(dataset)
        with telling(callbacks):
            return self._run.inputs(dataset, known_labels, callbacks)

    def _explained(self, data: Any, question: Question, known_labels: str) -> Explanation:
        if data is None and self._run.encoder.schema.molecules:
            data = lone_molecule(self._run, question.name)
        inputs = self._inputs(data, known_labels)
        with telling(self._callbacks):
            return (explain_pair if inputs.task.data.pairs else explain_row)(
                self._run, inputs, question
            )

    def _drawn(
        self,
        data: Any,
        question: Question,
        known_labels: str,
        top: int | None,
        plot: str | PathLike[str] | None,
        shading: Callable[[Explanation], Shading],
    ) -> Explanation:
        if top is not None and (not isinstance(top, Integral) or top < 1):
            raise InputError(f"top must be a whole number of at least 1, not {top!r}.")
        path = None if plot is None else Path(plot).expanduser()
        form = "" if path is None else picture_format(path)
        found = self._explained(data, question, known_labels)
        if path is not None:
            from gkat.report.explanation_plot import draw  # matplotlib is slow to load

            write_file(path, draw(found, shading(found), top, form))
        return found


def load(
    folder: str | PathLike[str],
    device: str | torch.device | None = None,
    *,
    memory: int | str | None = None,
) -> Model:
    """Open a run folder that `gkat train` or `Model.save` wrote. Nothing in it is unpickled.

    A graph that needs more than `memory`, given as to `fit`, is predicted layer by layer.
    """
    return Model(open_run(folder, device, memory))


def open_run(folder: str | PathLike[str], device: Any, memory: int | str | None) -> Run:
    where = choose_device(device)
    return load_run(Path(folder).expanduser(), where, Memory.of(memory, where))
