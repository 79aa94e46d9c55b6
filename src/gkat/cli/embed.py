from enum import StrEnum
from io import BytesIO
from pathlib import Path
from typing import Annotated

from typer import Option

from gkat.cli.options import DataFlags, Device, MemorySize, with_flags
from gkat.cli.using import KnownLabels, Labels, Overwrite, RunFolder
from gkat.errors import InputError
from gkat.report.terminal import say
from gkat.words import count


class Level(StrEnum):
    node = "node"
    graph = "graph"


@with_flags
def embed(
    run: RunFolder,
    data: DataFlags,
    out: Annotated[Path, Option(metavar="FILE", help="The .csv or .parquet file to write.")],
    level: Annotated[
        Level | None,
        Option(help="With node, a model of graphs embeds their nodes or atoms instead."),
    ] = None,
    known_labels: Labels = KnownLabels.auto,
    memory: MemorySize = None,
    device: Device = None,
    overwrite: Overwrite = False,
) -> None:
    """Export a saved model's embeddings: a vector for each node, or for each graph.

    The data is read as it was in training, so those flags need not be repeated.
    """
    out, suffix = out.expanduser(), out.suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise InputError(f"Cannot tell the format of {out}. End --out with .csv or .parquet.")

    from gkat import api
    from gkat.atomic import write_file

    files, content = data.files(), BytesIO()
    model = api.load_for_command(run, files, out, overwrite=overwrite, device=device, memory=memory)
    table = model.embed(
        files, level=None if level is None else level.value, known_labels=known_labels.value
    )
    (table.write_csv if suffix == ".csv" else table.write_parquet)(content)
    write_file(out, content.getvalue())
    width = int(table.columns[-1].removeprefix("embedding_")) + 1
    say(f"Saved   {out}: {count(len(table), 'row')} of {count(width, 'value')}")
