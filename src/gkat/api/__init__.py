"""`read`, `fit`, `tune`, `load`, `Model` and `Service`. The commands come through here too."""

from gkat.api.model import Model, load
from gkat.api.service import Service
from gkat.api.training import fit, tune
from gkat.io import read

__all__ = ["Model", "Service", "fit", "load", "read", "tune"]
