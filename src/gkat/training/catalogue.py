"""Kernels by name, for `--kernel` and for stored recipes. A name never changes its meaning."""

import ast
import difflib
import inspect
import json
from collections.abc import Iterable, Mapping
from typing import Any

from gkat import kernels
from gkat.errors import InputError

KERNELS: dict[str, type[kernels.Kernel]] = {
    "random-walk": kernels.RandomWalk,
    "learned-walk": kernels.LearnedWalk,
    "diffusion": kernels.Diffusion,
    "regularized-laplacian": kernels.RegularizedLaplacian,
    "p-step": kernels.PStepWalk,
    "laplacian": kernels.Laplacian,
    "adjacency": kernels.Adjacency,
    "complete": kernels.Complete,
    "shortest-path": kernels.ShortestPath,
    "tree": kernels.Tree,
    "grid": kernels.Grid,
}


def known_name(what: str, name: Any, names: Iterable[str]) -> str:
    """The one of `names` that `name` spells, whatever its case and separators."""

    def plain(text: str) -> str:
        return "".join(filter(str.isalnum, text.lower())).replace("ised", "ized")

    by_spelling = {plain(known): known for known in names}
    if isinstance(name, str) and plain(name) in by_spelling:
        return by_spelling[plain(name)]
    near = difflib.get_close_matches(str(name), by_spelling.values(), 1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    choices = f"Choose from: {', '.join(by_spelling.values())}." if by_spelling else "It has none."
    raise InputError(f"There is no {what} {name!r}.{hint} {choices}")


def default_options(name: str) -> dict[str, Any]:
    parameters = inspect.signature(KERNELS[name]).parameters
    hidden = "heads", "seed", "args", "kwargs"
    return {key: p.default for key, p in parameters.items() if key not in hidden}


def all_options(name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The given options with the kernel's defaults, so that a stored run outlives a new default."""
    usual, options = default_options(name), default_options(name)
    for key, value in given.items():
        options[known_name(f"{name} kernel option", key, options)] = value
    for key, value in options.items():
        if value is inspect.Parameter.empty:
            raise InputError(f"The {name} kernel needs --kernel-option {key}=…, such as 28,28.")
        if isinstance(usual[key], bool) and not isinstance(value, bool):
            raise InputError(f"The {name} kernel's {key} must be true or false, not {value!r}.")
    try:  # as a run folder will hold them
        return json.loads(json.dumps(options, default=lambda value: value.tolist()))
    except AttributeError:
        raise InputError(f"Kernel options must be numbers, words or lists, not {given}.") from None


def build_kernel(name: str, options: Mapping[str, Any], heads: int) -> kernels.Kernel:
    kind = KERNELS[known_name("kernel", name, KERNELS)]
    by_head = {"heads": heads} if "heads" in inspect.signature(kind).parameters else {}
    try:
        return kind(**options, **by_head)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {name} kernel cannot be built: {error}") from None


def parse_options(texts: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` texts, whose values are numbers, lists of them, none, true, false or words."""
    options = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals and value):
            raise InputError(f"--kernel-option takes KEY=VALUE, such as steps=5, not {text!r}.")
        try:
            options[key] = ast.literal_eval(value.capitalize())
        except (ValueError, SyntaxError):
            options[key] = value
    return options
