"""The commands that use a saved model: `predict`, `evaluate`, `explain` and `embed`."""

import json
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, BadParameter, Option

from gkat.cli.options import DataFlags, Device, MemorySize, Raw, Threshold, with_flags
from gkat.errors import InputError
from gkat.notes import collect_notes
from gkat.report.picture_files import free_picture, picture_format
from gkat.report.terminal import answer, say
from gkat.words import counted

if TYPE_CHECKING:
    import polars as pl

RunFolder = Annotated[Path, Argument(metavar="RUN", help="A folder that train or tune wrote.")]
Labels = Annotated[
    Literal["auto", "stored", "all", "none"],
    Option(
        help="Whether training labels are inputs. With auto, only on the training graph. With all, "
        "so are the labels in DATA."
    ),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace FILE if it exists.")]


@with_flags
def predict(
    run: RunFolder,
    data: DataFlags,
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file to write.")],
    pairs: Annotated[
        Path | None, Option(metavar="FILE", help="For links: the sources and targets to score.")
    ] = None,
    top: Annotated[
        int | None, Option(metavar="K", help="For links: list each node's K best new ones.")
    ] = None,
    interval: Annotated[
        float | None,
        Option(
            metavar="SHARE", help="Add intervals, or sets of classes, that cover this, such as 0.9."
        ),
    ] = None,
    threshold: Threshold = None,
    raw: Raw = False,
    known_labels: Labels = "auto",
    memory: MemorySize = None,
    device: Device = None,
    overwrite: Overwrite = False,
) -> None:
    """Predict with a saved model, on the same graph or a new one.

    The data is read as it was in training, so those flags need not be repeated.
    """
    from gkat.api import commands

    out, files = out.expanduser(), data.files(pairs)
    model = commands.load_for_command(
        run, files, out, overwrite=overwrite, device=device, memory=memory
    )
    table = model.predict(
        files, known_labels, pairs=pairs, top=top, interval=interval, threshold=threshold
    )
    _write_csv(out, table, raw)
    say(f"Saved   {out}: {counted(len(table), 'row')}")


@with_flags
def evaluate(
    run: RunFolder,
    data: DataFlags,
    pairs: Annotated[
        Path | None, Option(metavar="FILE", help="For links: those that have come since DATA.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the scores as JSON.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    known_labels: Annotated[
        Literal["auto", "stored", "none"], Option(help="Whether training labels are inputs.")
    ] = "auto",
    memory: MemorySize = None,
    device: Device = None,
    overwrite: Overwrite = False,
) -> None:
    """Score a saved model on newly labelled data, and warn if its inputs have drifted.

    Rows that it trained or validated on are left out.
    """
    from gkat.api import commands
    from gkat.atomic import write_file
    from gkat.report.evaluation import evaluation_lines
    from gkat.report.progress import NoteKeeper

    out = out and out.expanduser()
    files = data.files(pairs)
    keeper = NoteKeeper() if as_json else None
    model = commands.load_for_command(
        run, files, out, overwrite=overwrite, device=device, memory=memory, callbacks=keeper
    )
    scores = model.evaluate(files, known_labels, pairs=pairs)
    text = json.dumps(scores | ({"notes": keeper.notes} if keeper else {}), indent=2)
    if out:
        write_file(out, f"{text}\n".encode())
    if keeper:
        print(text)
        return
    for line in evaluation_lines(scores):
        answer(line)
    if out:
        say(f"Saved   {out}")


@with_flags
def explain(
    run: RunFolder,
    data: DataFlags,
    node: Annotated[
        str | None,
        Option(
            "--node", "--graph", metavar="ID", help="The node, graph or molecule: its id or SMILES."
        ),
    ] = None,
    pair: Annotated[
        tuple[str, str] | None,
        Option(metavar="ID ID", help="For links and edges: the source and the target."),
    ] = None,
    top: Annotated[
        int | None,
        Option(metavar="N", min=1, help="How many rows to list. Default: 15, or all in JSON."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="The .png, .svg or .pdf to draw. Default: explain-ID.png."),
    ] = None,
    attention: Annotated[
        bool, Option("--attention", help="List and draw only the attention weights.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with each head's weight.")] = False,
    known_labels: Labels = "auto",
    device: Device = None,
    overwrite: Overwrite = False,
) -> None:
    """List and draw what one prediction owes to each neighbour, column or atom.

    The data is read as it was in training, so those flags need not be repeated. A SMILES needs no
    data. Of several targets, --target picks one. With --examples, a node's latest is explained.
    """
    if (node is None) == (pair is None):
        raise BadParameter("Pass one of --node and --pair.")
    out = free_picture("-".join(pair or [node or ""])) if out is None else out.expanduser()
    picture_format(out)

    from gkat.api import commands
    from gkat.report.explanation_text import as_lines, as_record
    from gkat.report.progress import NoteKeeper

    files, keeper = data.files(), NoteKeeper() if as_json else None
    model = commands.load_for_command(
        run, files, out, overwrite=overwrite, device=device, callbacks=keeper
    )
    found = commands.explanation(model, files, pair or node, known_labels, top, out, attention)
    if keeper:
        more = {"notes": keeper.notes, "picture": str(out)}
        print(json.dumps(as_record(found, top) | more, indent=2))
        return
    for line in as_lines(found, top):
        answer(line)
    say(f"Saved   {out}")


@with_flags
def embed(
    run: RunFolder,
    data: DataFlags,
    out: Annotated[Path, Option(metavar="FILE", help="The .csv or .parquet file to write.")],
    raw: Raw = False,
    level: Annotated[
        Literal["node", "graph"] | None,
        Option(help="With node, a model of graphs embeds their nodes or atoms instead."),
    ] = None,
    known_labels: Labels = "auto",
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

    from gkat.api import commands
    from gkat.atomic import write_file

    files = data.files()
    model = commands.load_for_command(
        run, files, out, overwrite=overwrite, device=device, memory=memory
    )
    table = model.embed(files, level=level, known_labels=known_labels)
    if suffix == ".csv":
        _write_csv(out, table, raw)
    else:
        table.write_parquet(content := BytesIO())
        write_file(out, content.getvalue())
    width = int(table.columns[-1].removeprefix("embedding_")) + 1
    say(f"Saved   {out}: {counted(len(table), 'row')} of {counted(width, 'value')}")


def _write_csv(out: Path, table: "pl.DataFrame", raw: bool) -> None:
    from gkat.atomic import write_file
    from gkat.io.writing import csv_bytes
    from gkat.report.progress import Terminal

    with collect_notes() as notes:
        write_file(out, csv_bytes(table, raw))
    Terminal().on_notes(note.text for note in notes)
