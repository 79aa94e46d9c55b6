"""Graph Kernel Attention Transformers: attention times a graph kernel, in linear time."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gkat.errors import InputError

if TYPE_CHECKING:
    from gkat import features, kernels, masks, nn
    from gkat.api import Model, Service, fit, load, read, tune
    from gkat.data import synthetic
    from gkat.functional import attention
    from gkat.graph import Graph
    from gkat.graphot import Graphot
    from gkat.report.kernel_plot import plot_kernels

__version__ = "0.1.0"
__all__ = [
    "Graph",
    "Graphot",
    "InputError",
    "Model",
    "Service",
    "attention",
    "features",
    "fit",
    "kernels",
    "load",
    "masks",
    "nn",
    "plot_kernels",
    "read",
    "synthetic",
    "tune",
]

# Names load on first use, so that `gkat --help` needs no torch and a layer needs no polars.
_HOMES = {
    "Graph": "graph",
    "Graphot": "graphot",
    "Model": "api",
    "Service": "api",
    "attention": "functional",
    "fit": "api",
    "load": "api",
    "plot_kernels": "report.kernel_plot",
    "read": "io",
    "tune": "api",
}
_MODULES = {"synthetic": "data.synthetic"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'gkat' has no attribute {name!r}")
    module = import_module(f"gkat.{(_HOMES | _MODULES).get(name, name)}")
    globals()[name] = getattr(module, name) if name in _HOMES else module
    return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)
