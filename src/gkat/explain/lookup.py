"""Finding the row that a user names."""

import difflib
from contextlib import suppress

import numpy as np
import polars as pl

from gkat.data import Dataset
from gkat.data.names import find
from gkat.data.origin import Origin
from gkat.errors import InputError
from gkat.io.pairs.asked import locate_pairs
from gkat.tasks import Task
from gkat.words import listed, shown

_CANDIDATES = 500  # difflib takes seconds for a million ids.


class NewMolecule(InputError):
    """A SMILES that parses, and that no row has."""


def find_row(task: Task, name: object) -> tuple[int, str | None]:
    """The row with this id, or else with this molecule; and the SMILES that spells it, if any."""
    data, text, smiles = task.data, str(name), task.data.smiles
    rows = rows_with_id(data, text)
    if not rows and smiles is not None:
        rows = _with_molecule(data, smiles, text.strip())
        return _only(task, rows, text), text.strip()
    if not rows:
        raise InputError(f"No {task.level} has the id {shown(text)}. {suggestion(data, text)}")
    row = _only(task, rows, text)
    if data.unreadable is not None and data.unreadable[row]:
        raise data.row_origin.error(row, f"{fault(smiles, row)}, so nothing is predicted for it.")
    return row, None if smiles is None else smiles[row]


def typed_text(name: object) -> str:
    """What a user typed, without the lone surrogates that polars refuses."""
    return str(name).encode(errors="replace").decode().strip()


def named_node(name: object) -> str:
    if isinstance(name, tuple):
        raise InputError("The model does not predict for pairs. Name one node, with --node.")
    return str(name)


def named_pair(name: object, data: Dataset) -> np.ndarray:
    """[2, 1] rows of the nodes."""
    if not isinstance(name, tuple | list) or len(name) != 2:
        raise InputError(
            "The model predicts for pairs. Name two nodes: --pair SOURCE TARGET, or "
            "(source, target) in Python."
        )
    ends = [pl.Series([typed_text(id)]) for id in name]
    return locate_pairs(ends, Origin("--pair"), data)


def rows_with_id(data: Dataset, text: str) -> list[int]:
    return _with_id(data, text) or _with_id(data, text.strip())


def _with_id(data: Dataset, text: str) -> list[int]:
    # Bytes of another encoding reach the command line as lone surrogates.
    if text.encode(errors="replace").decode() != text:
        return []
    ids = data.ids.cast(pl.String)
    rows = (ids == text).arg_true()
    if rows.is_empty() and data.row_tables is not None:
        rows = (data.row_tables + ":" + ids == text).arg_true()
    return rows.to_list()


def _with_molecule(data: Dataset, smiles: pl.Series, text: str) -> list[int]:
    from gkat.data.chem.smiles import SmilesError, parse

    molecules = data.schema.molecules
    assert data.batch is not None and molecules is not None
    by_id = molecules.id not in (None, molecules.smiles)
    try:
        molecule, canonical = parse(text)
    except SmilesError as error:
        cause = f"The SMILES {shown(text)} {error}"
        if by_id:
            cause = f"No molecule has the id {shown(text)}, and as a SMILES it {error}"
        raise InputError(f"{cause}. {suggestion(data, text)}") from None
    alike = np.flatnonzero(np.bincount(data.batch) == molecule.GetNumAtoms()).tolist()
    if rows := [row for row in alike if parse(smiles[row])[1] == canonical]:
        return rows
    wanted = "id or the molecule" if by_id else "molecule"
    raise NewMolecule(f"No row of {data.row_origin.name} has the {wanted} {shown(text)}.")


def _only(task: Task, rows: list[int], text: str) -> int:
    data = task.data
    if len(rows) == 1 or _interchangeable(task, rows):
        return rows[0]
    if data.row_tables is not None:
        raise InputError(
            f"Several tables have the id {shown(text)}. "
            f"Name one of {listed(data.keys.gather(rows).to_list())}."
        )
    lines, unit = data.row_origin.lines, data.row_origin.unit
    where = "" if lines is None else f" ({unit}s {', '.join(map(str, lines[rows[:12]]))})"
    ids = data.ids.gather(rows)
    advice = "Give each row an id of its own"
    if ids.n_unique() == len(rows) and text not in ids.cast(pl.String):
        advice = f"Name one by its id: {listed(ids.to_list())}"
    elif data.smiles is not None and not _one_molecule(data, rows):
        advice += ", or name the molecule by its SMILES"
    raise InputError(
        f"{shown(text)} names {len(rows):,} rows of {data.row_origin.name}{where}. {advice}."
    )


def _interchangeable(task: Task, rows: list[int]) -> bool:
    """Rows with one molecule and the same inputs beside it have one explanation."""
    frame = task.data.row_columns
    used = filter(None, (find(column.name, frame.columns) for column in task.encoder.graph_columns))
    alike = all(frame[name].gather(rows).n_unique() == 1 for name in used)
    return alike and _one_molecule(task.data, rows)


def _one_molecule(data: Dataset, rows: list[int]) -> bool:
    if (smiles := data.smiles) is None:
        return False
    from gkat.data.chem.smiles import SmilesError, parse

    with suppress(SmilesError):
        return len({parse(text or "")[1] for text in smiles.gather(rows).unique()}) == 1
    return smiles.gather(rows).n_unique() == 1


def fault(smiles: pl.Series | None, row: int) -> str:
    if smiles is None:
        return "the row holds no graph"
    from gkat.data.chem.smiles import SmilesError, parse

    try:
        parse(smiles[row] or "")
    except SmilesError as error:
        if smiles[row]:
            return f"the SMILES {shown(smiles[row])} {error}"
    return "the SMILES is empty"


def suggestion(data: Dataset, text: str) -> str:
    ids = data.keys.cast(pl.String).drop_nulls().unique(maintain_order=True)
    wanted = typed_text(text).lower()
    folded = ids.str.to_lowercase()
    same = ids.filter(folded.str.strip_chars_start("0") == wanted.lstrip("0"))
    if len(same):
        return f"Did you mean {shown(same[0])}?"
    # Shared pairs of letters pick the few ids that are worth a closer look.
    likeness = -(folded.str.len_chars().cast(pl.Int64) - len(wanted)).abs() / 4
    for pair in sorted({wanted[i : i + 2] for i in range(min(len(wanted), 40))}):
        likeness += folded.str.contains(pair, literal=True).cast(pl.Float64)
    rows = likeness.arg_sort(descending=True).head(_CANDIDATES)
    candidates = dict(zip(folded.gather(rows), ids.gather(rows), strict=True))
    if near := difflib.get_close_matches(wanted, candidates, n=1, cutoff=0.4):
        return f"Did you mean {shown(candidates[near[0]])}?"
    return f"The ids begin with {listed(ids.head(3).to_list())}." if len(ids) else "It has no ids."
