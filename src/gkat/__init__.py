"""Graph Kernel Attention Transformers: attention times a graph kernel, in linear time."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gkat.errors import InputError

if TYPE_CHECKING:
    from gkat import features, kernels, masks, nn
    from gkat.api import Model, fit, load, read
    from gkat.functional import attention
    from gkat.graph import Graph

__version__ = "0.1.0"
__all__ = [
    "Graph",
    "InputError",
    "Model",
    "attention",
    "features",
    "fit",
    "kernels",
    "load",
    "masks",
    "nn",
    "read",
]

# Names load on first use, so that `gkat --help` needs no torch and a layer needs no polars.
_HOMES = {
    "Graph": "graph",
    "Model": "api",
    "attention": "functional",
    "fit": "api",
    "load": "api",
    "read": "api",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'gkat' has no attribute {name!r}")
    module = import_module(f"gkat.{_HOMES.get(name, name)}")
    globals()[name] = getattr(module, name) if name in _HOMES else module
    return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)
