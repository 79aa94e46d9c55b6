"""The flags and first steps of the commands that use a saved model."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from gkat.cli.options import DataFlags

if TYPE_CHECKING:
    from gkat.data import Dataset
    from gkat.training.display import Display
    from gkat.training.run import Run


class KnownLabels(StrEnum):
    auto = "auto"
    stored = "stored"
    none = "none"


RunFolder = Annotated[Path, Argument(metavar="RUN", help="A folder that train or tune wrote.")]
Labels = Annotated[
    KnownLabels,
    Option(help="Show the model its training labels: auto does on the graph of training."),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace FILE if it exists.")]


def open_run(
    folder: Path,
    data: DataFlags,
    out: Path,
    overwrite: bool,
    device: str | None,
    display: "Display",
    memory: str | None = None,
) -> "tuple[Run, Dataset]":
    """Refuse a bad output file first. Then load the model, and read the data as in training."""
    from gkat.training.device import choose_device
    from gkat.training.files import check_output
    from gkat.training.folder import CHECKPOINT, FILES, load_run
    from gkat.training.journal import JOURNAL
    from gkat.training.memory import Memory
    from gkat.training.reading import read_files
    from gkat.training.team import require_alone

    require_alone()
    folder = folder.expanduser()
    own = [folder / name for name in (*FILES, JOURNAL, CHECKPOINT)]
    check_output(out, overwrite, keep=[*data.files(), *own])
    where = choose_device(device)
    run = load_run(folder, where, Memory.of(memory, where))
    dataset = read_files(run.encoder, run.reading, **data.given())
    display.data(dataset)
    return run, dataset
