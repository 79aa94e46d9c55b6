"""Kernels by name, for `--kernel` and for stored runs. A name never changes its meaning."""

import inspect
import json
from collections.abc import Mapping
from typing import Any

from gkat import kernels
from gkat.errors import InputError
from gkat.words import known_name

KERNELS: dict[str, type[kernels.Kernel]] = {
    "random-walk": kernels.RandomWalk,
    "learned-walk": kernels.LearnedWalk,
    "multi-scale": kernels.MultiScale,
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
