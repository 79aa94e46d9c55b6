from pathlib import Path
from typing import Annotated

from typer import Option

from gkat.cli.options import DataFlags, Device, MemorySize, with_flags
from gkat.cli.using import KnownLabels, Labels, Overwrite, RunFolder
from gkat.report.terminal import say
from gkat.words import count


@with_flags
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
    from gkat import api
    from gkat.atomic import write_file
    from gkat.tasks.base import csv_bytes

    out, files = out.expanduser(), data.files()
    model = api.load_for_command(run, files, out, overwrite=overwrite, device=device, memory=memory)
    table = model.predict(files, known_labels.value)
    write_file(out, csv_bytes(table))
    say(f"Saved   {out}: {count(len(table), 'row')}")
