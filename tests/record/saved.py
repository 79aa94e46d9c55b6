"""A node table, an edge table, a table of SMILES and three graph files, saved in many ways."""

import bz2
import csv
import datetime as dt
import gzip
import io
import lzma
import zipfile
from decimal import Decimal
from functools import partial

import pandas as pd
import polars as pl
import xlsxwriter

_NAMES = ["Zoë", "François", "Müller", "Núñez", "João", "Søren", "Åsa", "Œuvre", "007", "7"]
_IDS = [*_NAMES, *(f"n{i}" for i in range(20))]
_ROWS = range(len(_IDS))
NODES = {
    "id": _IDS,
    "size": [None if i == 4 else (i * 37 % 23) * 1.25 + 1000 * (i == 7) for i in _ROWS],
    "count": [i * 5 % 7 - 2 for i in _ROWS],
    "town": [["Köln", "São Paulo", 'a "b", c; d', None][i * 3 % 4] for i in _ROWS],
    "open": [[True, False, None][i % 3] for i in _ROWS],
    "day": [dt.date(2023, 1, 13) + dt.timedelta(17 * i) for i in _ROWS],
    "seen": [dt.datetime(2024, 1, 2, 8, 30) + dt.timedelta(hours=7 * i) for i in _ROWS],
    "label": [["oui", "déjà", "non"][i * i % 5 % 3] for i in _ROWS],
}
_PAIRS = [(i % 30, (i * 7 + 1) % 29) for i in range(40)] + [(1, 8), (8, 1)]
EDGES = {
    "source": [_IDS[a] for a, _ in _PAIRS],
    "target": [_IDS[b] for _, b in _PAIRS],
    "weight": [0.25 + a % 5 for a, _ in _PAIRS],
    "way": [["rail", "vélo"][b % 2] for _, b in _PAIRS],
    "price": [b * 1.5 for _, b in _PAIRS],
}
MOLECULES = {
    "name": _NAMES,
    "smiles": [
        *("CCO", "c1ccccc1O", "CC(=O)[O-].[Na+]", "C#N", "C[C@H](N)C(=O)O", "F/C=C\\F"),
        *("C1CC1", "no molecule", "c1ccncc1", "ClC(Cl)Cl"),
    ],
    "pH": [7.25 - i / 2 for i in range(10)],
    "logS": [None if i == 2 else -0.75 * (i * 3 % 7) + 0.5 for i in range(10)],
}


def _rows(columns):
    return [list(columns), *zip(*columns.values(), strict=True)]


def _text(columns, delimiter=",", decimal=".", **dialect):
    writer = csv.writer(out := io.StringIO(), delimiter=delimiter, lineterminator="\n", **dialect)
    for row in _rows(columns):
        writer.writerow(str(v).replace(".", decimal) if isinstance(v, float) else v for v in row)
    return out.getvalue()


def _zip(members):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def _parquet(frame, **options):
    frame.write_parquet(out := io.BytesIO(), **options)
    return out.getvalue()


def _workbook(rows, **others):
    options = {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm"}
    with xlsxwriter.Workbook(out := io.BytesIO(), options) as book:
        for name, cells in {**others, "Data": rows}.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(cells):
                sheet.write_row(i, 0, row)
    return out.getvalue()


def _parts(columns):
    frame = pl.DataFrame(columns)
    parts = {f"part-{i}.parquet": _parquet(frame[i * 4 : i * 4 + 4]) for i in range(11)}
    return parts | {"_SUCCESS": b"", ".part-0.parquet.crc": b"crc"}


def _partitions(columns):
    frame = pl.DataFrame(columns)
    keys = {"2023": frame[:3], "a%20b": frame[3:6], "__HIVE_DEFAULT_PARTITION__": frame[6:]}
    return {f"zone={key}/part-0.parquet": _parquet(part) for key, part in keys.items()}


def _cast(columns, **types):
    return pl.DataFrame(columns).cast({getattr(pl, old): new for old, new in types.items()})


def _decimals(columns):
    def exact(value):
        return Decimal(f"{value:.3f}") if isinstance(value, float) else value

    return {name: list(map(exact, values)) for name, values in columns.items()}


_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"),
    *("mac_roman", "cp850"),
)
# From text to the suffix and the bytes of a file.
_BYTES = {code: lambda t, code=code: ("", t.encode(code, "replace")) for code in _ENCODINGS} | {
    "utf-16-be with a mark": lambda t: ("", ("\ufeff" + t).encode("utf-16-be")),
    "crlf": lambda t: ("", t.replace("\n", "\r\n").encode()),
    "cr": lambda t: ("", t.replace("\n", "\r").encode()),
    "crcrlf": lambda t: ("", t.replace("\n", "\r\r\n").encode()),
    "no last line end": lambda t: ("", t.rstrip().encode()),
    "ctrl-z": lambda t: ("", t.encode() + b"\x1a"),
    "padded with nul": lambda t: ("", t.encode() + bytes(20)),
    "gz": lambda t: (".gz", gzip.compress(t.encode())),
    "gz of utf-16": lambda t: (".gz", gzip.compress(t.encode("utf-16"))),
    "gz in two members": lambda t: (".gz", b"".join(gzip.compress(p.encode()) for p in (t, "\n"))),
    "gz without its suffix": lambda t: ("", gzip.compress(t.encode())),
    "gz that was unpacked": lambda t: (".gz", t.encode()),
    "bz2": lambda t: (".bz2", bz2.compress(t.encode(), 1)),
    "xz": lambda t: (".xz", lzma.compress(t.encode(), preset=0)),
}
_LAYOUTS = {
    "semicolons": lambda c: _text(c, ";"),
    "decimal commas": lambda c: _text(c, ";", ","),
    "quoted decimal commas": lambda c: _text(c, ",", ","),
    "tabs": lambda c: _text(c, "\t"),
    "tabs and decimal commas": lambda c: _text(c, "\t", ","),
    "bars": lambda c: _text(c, "|"),
    "all quoted": lambda c: _text(c, quoting=csv.QUOTE_ALL),
    "text quoted": lambda c: _text(c, quoting=csv.QUOTE_NONNUMERIC),
    "sep line": lambda c: "sep=;\n" + _text(c, ";"),
    "title": lambda c: "Export of 3 May\n\n" + _text(c),
    "title in cells": lambda c: "Export,,\nBy,Ann,\n,,\n" + _text(c),
    "comments": lambda c: "# made by a script\n" + _text(c) + "# the end\n",
    "blank lines": lambda c: _text(c).replace("\n", "\n\n"),
    "trailing separator": lambda c: _text(c).replace("\n", ",\n"),
    "header again": lambda c: _text(c) + ",".join(c) + "\n",
}
# From columns to a frame, or to a suffix with the bytes of a file or the files of a folder.
_TABLES = (
    {name: lambda c, save=save: save(_text(c)) for name, save in _BYTES.items()}
    | {name: lambda c, save=save: ("", save(c).encode()) for name, save in _LAYOUTS.items()}
    | {
        "german excel": lambda c: ("", _text(c, ";", ",").replace("\n", "\r\n").encode("cp1252")),
        "unicode text": lambda c: ("", _text(c, "\t").replace("\n", "\r\n").encode("utf-16")),
        "zip": lambda c: (".zip", _zip({"README": "", "__MACOSX/._t": "", "d/t.csv": _text(c)})),
        "gz in zip": lambda c: (".zip", _zip({"t.csv.gz": gzip.compress(_text(c).encode())})),
        "parquet": lambda c: (".parquet", _parquet(pl.DataFrame(c))),
        "parquet in groups": lambda c: (".pq", _parquet(pl.DataFrame(c), row_group_size=4)),
        "parquet in gz": lambda c: (".parquet.gz", gzip.compress(_parquet(pl.DataFrame(c)))),
        "parquet named csv": lambda c: ("", _parquet(pl.DataFrame(c), compression="snappy")),
        "parquet float32": lambda c: (".parquet", _parquet(_cast(c, Float64=pl.Float32))),
        "parquet decimals": lambda c: (".parquet", _parquet(pl.DataFrame(_decimals(c)))),
        "parquet categories": lambda c: (".parquet", _parquet(_cast(c, String=pl.Categorical))),
        "parquet parts": lambda c: (".parquet", _parts(c)),
        "parquet partitions": lambda c: (" [1]", _partitions(c)),
        "xlsx": lambda c: (".xlsx", _workbook(_rows(c))),
        "xlsx with a title": lambda c: (".xlsx", _workbook([["Export"], [], *_rows(c)])),
        "xlsx with notes": lambda c: (".xlsx", _workbook(_rows(c), Notes=[["Hello"]])),
        "polars": pl.DataFrame,
        "polars lazy": pl.LazyFrame,
        "polars float32": lambda c: _cast(c, Float64=pl.Float32, Int64=pl.Float32),
        "polars categories": lambda c: _cast(c, String=pl.Categorical),
        "pandas": pd.DataFrame,
        "pandas objects": lambda c: pd.DataFrame(c, dtype=object),
        "pandas nullable": lambda c: pd.DataFrame(c, dtype=object).convert_dtypes(),
        "pandas categories": lambda c: pd.DataFrame(c).astype("category"),
        "pandas decimals": lambda c: pd.DataFrame(_decimals(c)),
        "pandas index": lambda c: pd.DataFrame(c).set_index(next(iter(c))),
    }
)


def _stored(saved, path):
    if not isinstance(saved, tuple):
        return saved
    suffix, content = saved
    path = path.with_name(path.name + suffix)
    files = content if isinstance(content, dict) else {"": content}
    for name, raw in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(raw)
    return path


def _graph(save, folder):
    nodes, edges = _stored(save(NODES), folder / "n.csv"), _stored(save(EDGES), folder / "e.csv")
    return {"nodes": nodes, "edges": edges, "target": "label"}


def _molecules(save, folder):
    return {"path": _stored(save(MOLECULES), folder / "m.csv"), "target": "logS", "inputs": "pH"}


def _graphml():
    keys = (("size", "node", "double"), ("label", "node", "string"), ("weight", "edge", "double"))
    lines = ['<?xml version="1.0"?>', '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">']
    lines += [f'<key id="{k}" for="{on}" attr.name="{k}" attr.type="{t}"/>' for k, on, t in keys]
    lines.append('<graph edgedefault="undirected">')
    for id, size, label in zip(_IDS, NODES["size"], NODES["label"], strict=True):
        data = f'<data key="size">{size}</data>' if size is not None else ""
        lines.append(f'<node id="{id}">{data}<data key="label">{label}</data></node>')
    for a, b, weight, *_ in _rows(EDGES)[1:]:
        lines.append(f'<edge source="{a}" target="{b}"><data key="weight">{weight}</data></edge>')
    return "\n".join([*lines, "</graph></graphml>\n"])


def _gml():
    lines = ["graph [", "directed 1"]
    for i, (id, count, label) in enumerate(zip(_IDS, NODES["count"], NODES["label"], strict=True)):
        lines.append(f'node [ id {i} label "{id}" count {count} party "{label}" ]')
    lines += [f"edge [ source {a} target {b} value {0.25 + a % 5} ]" for a, b in _PAIRS]
    return "\n".join([*lines, "]\n"])


def _mtx():
    top = ["%%MatrixMarket matrix coordinate real general", "% by Zoë", f"30 30 {len(_PAIRS)}"]
    return "\n".join([*top, *(f"{a + 1} {b + 1} {0.25 + a % 5}" for a, b in _PAIRS), ""])


def _graph_file(write, save, folder):
    return {"path": _stored(save(write()), folder / f"g.{write.__name__[1:]}")}


def _short(name, code, folder):
    text = f"source,target\n{name},b\nb,c\n"
    return {"edges": _stored(("", text.encode(code)), folder / "e.csv")}


CASES = {f"saved/graph/{name}": partial(_graph, save) for name, save in _TABLES.items()}
CASES |= {f"saved/smiles/{name}": partial(_molecules, save) for name, save in _TABLES.items()}
CASES |= {
    f"saved/{write.__name__[1:]}/{name}": partial(_graph_file, write, save)
    for write in (_graphml, _gml, _mtx)
    for name, save in _BYTES.items()
}
CASES |= {
    f"saved/short/{code}/{i}": partial(_short, name, code)
    for code in ("cp1252", "utf-16-le", "utf-16-be")
    for i, name in enumerate(["é", "Größe", "Ærø", "ação", "¿Qué?", "5 €", "l’été", "Þórður", "À"])
}
