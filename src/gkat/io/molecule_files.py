"""Files of molecules that are no ordinary tables, each as a table with a column of SMILES."""

import re
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl

from gkat.data.limits import check_table_size
from gkat.data.names import find, unused
from gkat.data.origin import Origin
from gkat.errors import InputError
from gkat.io.source import Preview
from gkat.io.tables.decode import decode
from gkat.io.tables.rows import Table, bad_name, trimmed
from gkat.io.tables.unpack import read_bytes
from gkat.notes import note
from gkat.words import counted

_ATOM = r"(?:Cl|Br|[BCNOPSFIbcnops*]|\[[^\]\s]+\])"
_SMILES = rf"{_ATOM}(?:{_ATOM}|[-=#$:/\\().%\d~]|->|<-)*(?: \|[^|]*\|)?"
_COUNTS_LINE = rb"(?:.*\n){3}[ \d]{6}.*V[23]000"
_FIELD = re.compile(r"(?m)^>[^<\n]*<(.+)>.*\n((?:[ \t]*\S.*(?:\n|\Z))*)")


@dataclass(frozen=True, eq=False)
class Molecules:
    table: Table
    smiles: str
    name: str | None = None
    """The column of names, where the format has a place for them."""
    faults: dict[int, str] = field(default_factory=dict)
    """Why a row has no SMILES."""


def need_rdkit(name: str) -> None:
    try:
        import_module("rdkit.Chem")
    except ImportError as error:
        raise InputError(
            f"{name} holds molecules, and reading them needs RDKit ({error}). "
            "Install gkat with its chem extra, or run: pip install rdkit"
        ) from None


def looks_like_smiles(column: pl.Series) -> bool:
    """By its letters alone, so that no RDKit is needed to tell."""
    cells = column.head(1000).drop_nulls()
    if column.dtype != pl.String or cells.is_empty():
        return False
    fitting = cells.str.contains(f"^{_SMILES}$") & ~cells.str.contains(r"^.\d+$")
    return 2 * fitting.sum() > len(cells) and cells.str.contains("[Cc]").any()


def is_sdf(seen: Preview) -> bool:
    return seen.suffix in (".sdf", ".sd", ".mol") or bool(re.match(_COUNTS_LINE, seen.text))


def is_plain_smi(seen: Preview) -> bool:
    """Whether it is named like a SMILES file, and starts with a molecule and not with a header."""
    start = re.match(rf"((?:\s|#.*)*+)({_SMILES}(?:[ \t].*)?)(?:\s|$)".encode(), seen.text)
    if not start or seen.suffix not in (".smi", ".smiles", ".cxsmiles"):
        return False
    above = start[1].rstrip().rpartition(b"\n")[2].lstrip(b"# ").lower().split()
    return not (b"smiles" in above[:1] and len(above) == len(start[2].split()))


def read_sdf(path: Path) -> Molecules:
    """A row for each record: its structure as `smiles`, its title as `name`, and its properties."""
    name = str(path)
    need_rdkit(name)
    from gkat.data.chem.smiles import SmilesError, from_mol_block

    records = re.split(r"(?m)^\$\$\$\$.*\n?", decode(read_bytes(path), name).decode())
    lines = np.cumsum([1, *(record.count("\n") + 1 for record in records)])
    if not records[-1].strip():
        records.pop()
    origin, faults = Origin(name, lines[: len(records)], decimal="."), {}
    structures: list[str | None] = []
    properties: dict[str, dict[int, str]] = {}
    for row, record in enumerate(records):
        if len(re.findall(r"(?m)^M  END", record)) > 1:
            raise origin.error(row, "the record holds several structures. End each with $$$$.")
        try:
            structures.append(from_mol_block(record))
        except SmilesError as error:
            structures.append(None)
            faults[row] = f"the record {error}"
        for key, value in _FIELD.findall(record):
            cells, value = properties.setdefault(key.strip() or "property", {}), value.strip()
            cells[row] = value if cells.get(row, value) == value else f"{cells[row]}; {value}"
    if len(faults) == len(records):
        raise origin.error(
            0, f"{faults[0]}, and no other can be read. Export the file as SDF again."
        )
    check_table_size(len(records), len(properties) + 2, name)
    keys = list(properties)
    smiles = "structure" if find("smiles", keys) else "smiles"
    columns = {unused(smiles, keys): structures}
    if any(titles := [record.partition("\n")[0].strip() for record in records]):
        columns[unused("title" if find("name", keys) else "name", keys)] = list(titles)
    columns |= {key: list(map(cells.get, range(len(records)))) for key, cells in properties.items()}
    if cause := bad_name(list(columns)):
        raise InputError(f"{name}: {cause}")
    frame = trimmed(pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)))
    if any(record.split("\n", 2)[1][20:22] == "3D" for record in records if "\n" in record):
        note(f"{name}: the 3D coordinates give the stereochemistry, and are not used otherwise.")
    title = frame.columns[1] if any(titles) else None
    return Molecules(Table(frame, origin, has_header=True), frame.columns[0], title, faults)


def read_plain_smi(path: Path) -> Molecules:
    """Each line is a SMILES and then any name. Tabs, or numbers at the end, make more columns."""
    name = str(path)
    text = decode(read_bytes(path), name).decode().rstrip()
    lines = {i: line.strip(" ") for i, line in enumerate(text.split("\n"), 1)}
    if comments := [i for i, line in lines.items() if line.startswith("#")]:
        note(f"{name}: skipped {counted(len(comments), 'comment line')}.")
    lines = {i: line for i, line in lines.items() if not line.startswith("#")}
    parts = pl.Series(lines.values()).str.extract_groups(r"^(\S*(?: \|[^|]*\|)?)\s?(.*)$")
    smiles, rest = parts.struct.unnest()
    rows = _cells(rest.to_list())
    width = max(map(len, rows))
    check_table_size(len(rows), width + 1, name)
    cells = [smiles, *(pl.Series(["".join(row[i : i + 1]) for row in rows]) for i in range(width))]
    frame = trimmed(pl.DataFrame({f"column_{i + 1}": column for i, column in enumerate(cells)}))
    table = Table(frame, Origin(name, np.array(list(lines))))
    note(f"{name} has no header, so its columns are column_1, column_2, ...")
    # Among bare SMILES, a blank line below the first is an empty one, and keeps its row.
    keep = frame.to_series().is_not_null().cum_sum() > 0
    return Molecules(
        table.without_empty_rows() if width else table.filter(keep),
        "column_1",
        "column_2" if width else None,
    )


def _cells(rests: list[str]) -> list[list[str]]:
    """What follows the SMILES of each line, as cells."""
    if any("\t" in rest for rest in rests):
        return [rest.split("\t") for rest in rests]
    rows = [[word.strip('"') for word in re.findall(r'"[^"]*"|\S+', rest)] for rest in rests]
    filled = [row for row in rows if row]
    if len(set(map(len, filled))) <= 1:
        return rows
    numbers = 0
    while all(
        len(row) > numbers + 1 and re.fullmatch(r"[-+]?[\d.]+(?:e[-+]?\d+)?", row[-numbers - 1])
        for row in filled
    ):
        numbers += 1
    cuts = [len(row) - numbers for row in rows]
    return [row and [" ".join(row[:cut]), *row[cut:]] for row, cut in zip(rows, cuts, strict=True)]
