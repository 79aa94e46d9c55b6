"""Which network to train, and how. A recipe is stored with its run."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, cast

import numpy as np
from torch import nn

from gkat.data import Encoded, Encoder, Target
from gkat.errors import InputError
from gkat.nn import GKAT, Graphormer, PaperGKAT
from gkat.training.catalogue import KERNELS, all_options, build_kernel, default_options, known_name
from gkat.training.label_inputs import label_width
from gkat.training.objective import out_width
from gkat.training.rules import RULES


def _setting(default: Any, least: float = 0, below: float = math.inf, only: str = "") -> Any:
    """A field that the user may set: its range, and what it needs if it does not always apply."""
    return field(default=default, metadata={"range": (least, below), "only": only})


@dataclass(frozen=True)
class Recipe:
    """A stored recipe lacks the fields added after it, so a new field's default changes nothing."""

    model: str = "gkat"
    kernel: str = "random-walk"
    kernel_options: dict[str, Any] = field(default_factory=dict)
    channels: int = _setting(64, 1)
    layers: int = _setting(2)
    heads: int = _setting(4, 1)
    attention: int = _setting(1, only="gkat")
    dropout: float = _setting(0.0, below=1)
    input_dropout: float = _setting(0.0, below=1, only="gkat")
    spared: int = 0
    """The last input columns, which `input_dropout` leaves alone."""
    structure: int = _setting(1, below=65, only="gkat")
    smoothing: int = _setting(0, only="gkat nodes")
    label_inputs: bool = _setting(False, only="gkat nodes")
    consistency: float = _setting(0.0, only="gkat nodes")
    degree_moments: Sequence[float] = (0.0, 1.0)
    lr: float = _setting(0.005, 1e-9, 10)
    weight_decay: float = _setting(0.0)
    averaging: float = _setting(0.0)
    """Validate and keep a running mean of the weights, over about this many epochs."""
    passes: int = _setting(1, 1)
    """Over the training rows in an epoch. On one graph a pass is a single step."""
    epochs: int = _setting(300, 1)
    patience: int = _setting(50, 1)
    batch_size: int = _setting(64, 1, only="graphs")
    batch_nodes: int = _setting(0, only="gkat nodes")
    """Nodes that a process learns from in a step. With 0, a step is the whole graph."""
    fanout: int = _setting(0, only="gkat nodes")
    """The most neighbours that a node of a mini-batch hears from."""
    precision: str = "fp32"
    """Of the products in a training step. Weights, sums and predictions are always float32."""
    reasons: Sequence[str] = ()
    """Why the rules chose it, a sentence each."""

    @property
    def attends(self) -> bool:
        return bool(self.attention and self.layers)

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @staticmethod
    def from_json(stored: Any) -> "Recipe":
        try:
            return Recipe(**stored)
        except TypeError as error:
            raise InputError(f"the recipe cannot be read: {error}") from None

    def describe(self) -> str:
        usual = default_options(self.kernel)
        options = [f"{k}={v}" for k, v in self.kernel_options.items() if v != usual[k]]
        kernel = f"the {self.kernel} kernel" + f" ({', '.join(options)})" * bool(options)
        structure = min(self.structure, 2) * (self.model == "gkat")
        batches = f"mini-batches of {self.batch_nodes:,} nodes with up to {self.fanout} neighbours"
        parts = [
            f"{self.model} with {kernel if self.attends else 'no attention'}",
            f"{self.layers} layer{'s' * (self.layers != 1)} of {self.channels} channels",
            f"dropout {self.dropout:g}" * bool(self.dropout),
            ("", "degrees as inputs", "degrees and return chances as inputs")[structure],
            "training labels as inputs" * self.label_inputs,
            "outputs smoothed over the graph" * bool(self.smoothing),
            batches * bool(self.batch_nodes),
            f"trained in {self.precision}" * (self.precision != "fp32"),
        ]
        return ", ".join(filter(None, parts))


SETTINGS = {f.name: f for f in dataclasses.fields(Recipe) if f.metadata}


def choose_recipes(
    data: Encoded,
    split: np.ndarray,
    targets: Sequence[Target],
    model: str | None = None,
    kernel: str | None = None,
    kernel_options: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> list[Recipe]:
    """The recipes that suit this data, the likeliest first, each with what the user chose.

    Only the training rows' labels are read.
    """
    model = known_name("model", model or "gkat", RULES)
    recipes = [Recipe(model=model, **fields) for fields in RULES[model](data, split, targets)]
    named = kernel is not None or bool(kernel_options)
    if named or (settings or {}).get("attention"):
        recipes = [recipe for recipe in recipes if recipe.attends]
    distinct: dict[str, Recipe] = {}
    for recipe in recipes:
        recipe = _with_kernel(recipe, kernel, kernel_options or {})
        recipe = with_settings(recipe, settings or {}, data.batch is not None)
        if named and not recipe.attends:
            raise InputError("A kernel is given, but with attention=0 or layers=0 none is used.")
        distinct.setdefault(repr(dataclasses.replace(recipe, reasons=())), recipe)
    return list(distinct.values())


def with_settings(recipe: Recipe, settings: Mapping[str, Any], graph_level: bool) -> Recipe:
    given = dict(_checked(*item, _case(recipe, graph_level)) for item in settings.items())
    recipe = dataclasses.replace(recipe, **given)
    if recipe.layers == 0 and recipe.model != "gkat":
        raise InputError(f"layers must be at least 1 for the {recipe.model} model, not 0.")
    if recipe.attends and recipe.channels % recipe.heads:
        raise InputError(
            f"channels ({recipe.channels}) must be a multiple of heads ({recipe.heads})."
        )
    build_kernel(recipe.kernel, recipe.kernel_options, recipe.heads)  # a bad option should not wait
    return recipe


def usable_settings(recipe: Recipe, graph_level: bool) -> dict[str, Any]:
    """The recipe's settings, without those that do not apply to its model and task."""
    case = _case(recipe, graph_level)
    usable = [name for name, f in SETTINGS.items() if set(f.metadata["only"].split()) <= case]
    return {name: getattr(recipe, name) for name in usable}


def _case(recipe: Recipe, graph_level: bool) -> set[str]:
    return {recipe.model, "graphs" if graph_level else "nodes"}


def _with_kernel(recipe: Recipe, kernel: str | None, options: Mapping[str, Any]) -> Recipe:
    if kernel is not None and (kernel := known_name("kernel", kernel, KERNELS)) != recipe.kernel:
        if recipe.model == "graphormer":
            raise InputError(f"The graphormer model takes the shortest-path kernel, not {kernel}.")
        recipe = dataclasses.replace(recipe, kernel=kernel, kernel_options={})
    options = all_options(recipe.kernel, {**recipe.kernel_options, **options})
    return dataclasses.replace(recipe, kernel_options=options)


def _checked(name: str, value: Any, case: set[str]) -> tuple[str, Any]:
    setting = SETTINGS[name := known_name("setting", name, SETTINGS)]
    for need in set(setting.metadata["only"].split()) - case:
        whom = "the gkat model" if need == "gkat" else f"targets on {need}"
        raise InputError(f"The setting {name} applies only to {whom}.")
    (least, below), kind = setting.metadata["range"], cast(type, type(setting.default))
    if kind is bool:
        if not isinstance(value, bool | np.bool_):
            raise InputError(f"{name} must be true or false, not {value!r}.")
    elif (
        isinstance(value, bool)
        or not isinstance(value, Integral if kind is int else Real)
        or not least <= float(value) < below
    ):
        wanted = f"{'a whole number' if kind is int else 'a number'} of at least {least:g}"
        wanted += f" and below {below:g}" * (below < math.inf)
        raise InputError(f"{name} must be {wanted}, not {value!r}.")
    return name, kind(value)


def search_space(recipe: Recipe) -> dict[str, list[Any]]:
    """The values that tuning may try, around the recipe's own and with them."""
    space: dict[str, list[Any]] = {
        "channels": [recipe.channels, 2 * recipe.channels],
        "layers": [max(1, recipe.layers // 2), recipe.layers, recipe.layers + 2],
        "attention": [0, 1, recipe.attention],
        "dropout": [0.0, 0.2, 0.5, recipe.dropout],
        "input_dropout": [0.0, 0.3, 0.6, recipe.input_dropout],
        "lr": [recipe.lr / 3, recipe.lr, recipe.lr * 2],
        "weight_decay": [0.0, recipe.weight_decay, 3 * recipe.weight_decay or 1e-4],
    }
    return {name: sorted(set(values)) for name, values in space.items()}


def build_network(recipe: Recipe, encoder: Encoder) -> nn.Module:
    widths = encoder.node_width, out_width(encoder.targets)
    shared: dict[str, Any] = {
        "channels": recipe.channels,
        "layers": recipe.layers,
        "heads": recipe.heads,
        "kernel": build_kernel(recipe.kernel, recipe.kernel_options, recipe.heads),
        "dropout": recipe.dropout,
        "graph_level": (encoder.schema.target.level == "graph"),
    }
    model, edge_dim = known_name("model", recipe.model, RULES), encoder.edge_width or None
    if model == "paper":
        return PaperGKAT(*widths, degree_moments=recipe.degree_moments, **shared)
    if model == "graphormer":
        return Graphormer(*widths, edge_dim=edge_dim, **shared)
    return GKAT(
        *widths,
        attention=recipe.attention,
        input_dropout=recipe.input_dropout,
        spared=recipe.spared,
        structure=recipe.structure,
        edge_dim=edge_dim,
        directed=encoder.schema.directed,
        label_dim=label_width(encoder.targets) * recipe.label_inputs,
        smoothing=recipe.smoothing,
        **shared,
    )
