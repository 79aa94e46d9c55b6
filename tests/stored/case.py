"""A stored run with its inputs, and how to use it through gkat's public interfaces alone."""

import json
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

import gkat
from gkat.cli import main

FILES = ("path", "nodes", "edges", "graphs", "features", "examples")
LABEL_OPTIONS = (
    "target",
    "task",
    "split_by",
    "ignore",
    "relation",
    "label_delay",
    "edge_time",
)  # Only other labels are ignored.
FLAGS = {"inputs": "--input", "settings": "--set", "kernel_options": "--kernel-option"}


@dataclass
class Case:
    """What `case.json` holds. Its paths are relative, so the methods run in the case's folder."""

    read: dict
    """The arguments of `gkat.read` for training."""
    fit: dict | None
    """Those of `gkat.fit`, or of `gkat.tune` if they have `trials`. None if they are not known."""
    node: str | int | list | None
    """The row or the pair that is explained. None if the model neither explains nor embeds."""
    new: dict | None = None
    """The files of a second input, which has no labels."""
    form: str = "files"
    """What Python makes of the files: "polars", "pandas", "networkx" or "pyg"."""
    stop_at: int | None = None
    """The optimiser step in which training was interrupted."""
    asked: dict = field(default_factory=dict)
    """More arguments of `predict`, which then gives another table than predictions.csv."""
    recorded: dict = field(default_factory=dict)
    """The `settings` of the model, and the `steps` that resuming it took."""

    @staticmethod
    def load(folder):
        return Case(**json.loads(Path(folder, "case.json").read_text(encoding="utf-8")))

    def save(self):
        Path("case.json").write_text(json.dumps(asdict(self), indent=1) + "\n", encoding="utf-8")

    @property
    def tuned(self):
        return "trials" in (self.fit or {})

    @property
    def has_files(self):
        """Whether the command line can read what Python is given."""
        return self.form in ("files", "polars")

    @property
    def files(self):
        return {name: value for name, value in self.read.items() if name in FILES}

    def data(self):
        return _python_data(self.form, self.read)

    def new_data(self):
        kept = {k: v for k, v in self.read.items() if k not in (*FILES, *LABEL_OPTIONS)}
        return _python_data(self.form, kept | self.new)

    def train_in_python(self, out, **more):
        options = self.fit | more
        if self.form == "networkx":
            options["target"] = self.read["target"]
        return (gkat.tune if self.tuned else gkat.fit)(self.data(), out=out, **options)

    def train_by_command(self, out, **more):
        words = flags(self.read | self.fit | more)
        return command("tune" if self.tuned else "train", *words, "--out", out)

    def train(self, out, **more):
        if self.form == "files":
            status = self.train_by_command(out, **more)
            if status == 130:
                raise KeyboardInterrupt
            assert status == 0
        else:
            self.train_in_python(out, **more)

    def tables(self, model):
        """What the model gives in Python, by the name of the file in `expected` that keeps it."""
        data = self.data()
        found = {"predict": model.predict(data, **self.asked)}
        if self.node is not None:
            found |= {"embed": model.embed(data), "explain": model.explain(data, self.node)}
        if self.new:
            found["predict-new"] = model.predict(self.new_data(), **self.asked)
        return found


def command(*words):
    """Runs the command line, and gives its exit status."""
    try:
        main([str(word) for word in words])
    except SystemExit as stop:
        return stop.code
    return 0


def flags(options):
    """The command line's words for these keyword arguments."""
    words = []
    for name, value in options.items():
        flag = FLAGS.get(name, "--" + name.replace("_", "-"))
        if name == "path":
            words.append(value)
        elif value is True:
            words.append(flag)
        elif isinstance(value, dict):
            for key, setting in value.items():
                words += [flag, f"{key}={str(setting).lower()}"]
        else:
            for one in value if isinstance(value, list) else [value]:
                words += [flag, one]
    return words


@contextmanager
def counting_steps(stop_at=None):
    """Gives a list that grows with each step of any optimiser. Ctrl-C arrives in step `stop_at`."""
    steps = []

    def count(*_):
        steps.append(len(steps) + 1)
        if len(steps) == stop_at:
            raise KeyboardInterrupt

    with register_optimizer_step_pre_hook(count):
        yield steps


def _python_data(form, options):
    if form == "networkx":
        content = json.loads(Path(options["path"]).read_text(encoding="utf-8"))
        graph = nx.Graph()
        graph.add_nodes_from(content["nodes"])
        graph.add_edges_from(content["edges"])
        return graph
    if form == "pyg":
        from torch_geometric.data import Data

        with np.load(options["path"]) as arrays:
            return Data(**{name: torch.from_numpy(array) for name, array in arrays.items()})
    if form in ("polars", "pandas"):
        frames = {name: pl.read_parquet(options[name]) for name in ("nodes", "edges")}
        if form == "pandas":
            frames = {name: _pandas_frame(frame) for name, frame in frames.items()}
        options = options | frames
    return gkat.read(**options)


def _pandas_frame(frame):
    """With pandas' own types and, for nodes, an index. `to_pandas` would need pyarrow."""
    import pandas as pd

    types = {pl.Categorical: "category", pl.Int8: "Int8", pl.Boolean: "boolean"}
    columns = {c.name: pd.Series(c.to_list(), dtype=types.get(c.dtype.base_type())) for c in frame}
    result = pd.DataFrame(columns)
    return result.set_index("id") if "id" in result else result
