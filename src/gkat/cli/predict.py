from pathlib import Path
from typing import Annotated

from typer import Option

from gkat.cli.options import DataFlags, Device, MemorySize, with_data_flags
from gkat.cli.using import KnownLabels, Labels, Overwrite, RunFolder, open_run
from gkat.training.console import count, say


@with_data_flags
def predict(
    run: RunFolder,
    data: DataFlags,
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file to write.")],
    known_labels: Labels = KnownLabels.auto,
    memory: MemorySize = None,
    device: Device = None,
    overwrite: Overwrite = False,
) -> None:
    """Predict with a saved model, on the same graph or a new one.

    The data is read as it was in training, so those flags need not be repeated.
    """
    from gkat.training.display import Display
    from gkat.training.files import write_file
    from gkat.training.table import csv_bytes

    out, display = out.expanduser(), Display(True)
    fitted, dataset = open_run(run, data, out, overwrite, device, display, memory)
    table, notes = fitted.predict(dataset, known_labels.value, display)
    display.notes(notes)
    write_file(out, csv_bytes(table))
    say(f"Saved   {out}: {count(len(table), 'row')}")
