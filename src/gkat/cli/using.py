"""The flags of the commands that use a saved model."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class KnownLabels(StrEnum):
    auto = "auto"
    stored = "stored"
    none = "none"


RunFolder = Annotated[Path, Argument(metavar="RUN", help="A folder that train or tune wrote.")]
Labels = Annotated[
    KnownLabels,
    Option(help="Whether training labels are inputs. With auto, only on the training graph."),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace FILE if it exists.")]
