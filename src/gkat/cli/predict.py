from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gkat.cli.options import DataFlags, Device, with_data_flags
from gkat.training.console import count, say


class KnownLabels(StrEnum):
    auto = "auto"
    stored = "stored"
    none = "none"


@with_data_flags
def predict(
    run: Annotated[Path, Argument(metavar="RUN", help="A folder that train or tune wrote.")],
    data: DataFlags,
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file to write.")],
    known_labels: Annotated[
        KnownLabels,
        Option(help="Show the model its training labels: auto does on the graph of training."),
    ] = KnownLabels.auto,
    device: Device = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace FILE if it exists.")] = False,
) -> None:
    """Predict with a saved model, on the same graph or a new one.

    The data is read as it was in training, so those flags need not be repeated.
    """
    from gkat.training.device import choose_device
    from gkat.training.display import Display
    from gkat.training.files import check_output, write_file
    from gkat.training.folder import FILES, load_run
    from gkat.training.journal import JOURNAL
    from gkat.training.reading import read_files

    run, out, display = run.expanduser(), out.expanduser(), Display(True)
    check_output(out, overwrite, keep=[*data.files(), *(run / name for name in (*FILES, JOURNAL))])
    fitted = load_run(run, choose_device(device))
    dataset = read_files(fitted.encoder, fitted.reading, **data.given())
    display.data(dataset)
    table, notes = fitted.predict(dataset, known_labels.value, display)
    display.notes(notes)
    write_file(out, table.write_csv().encode())
    say(f"Saved   {out}: {count(len(table), 'row')}")
