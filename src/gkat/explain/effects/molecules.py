"""A molecule's effects: those of its atoms, and of any other inputs."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gkat.data import Dataset
from gkat.data.names import found, only
from gkat.explain.effects.base import Effect, Measured, Scale, untried
from gkat.explain.effects.graphs import of_columns, values_of
from gkat.io import read_as
from gkat.notes import collect_notes
from gkat.runs.run import Run
from gkat.runs.search import measure_singly
from gkat.tasks import Task

_WORK, _BUDGETS = 10_000, (12, 100)  # atoms of all the analogues; analogues
_MEANING = (
    "An atom becomes a carbon, a carbon becomes saturated, and a saturated one is removed, unless "
    "the molecule would fall apart."
)


def of_molecule(
    run: Run, whole: Task, row: int, alone: Task, smiles: str, scale: Scale
) -> Measured:
    """Atoms are numbered as `smiles` spells them."""
    from gkat.data.chem.analogues import analogue
    from gkat.data.chem.smiles import as_written

    value, columns = float(values_of(run, alone, scale)[0]), whole.data.row_columns
    inputs = only(columns, found((own.name for own in run.encoder.graph_columns), columns.columns))
    elements, made = [atom.GetSymbol() for atom in as_written(smiles).GetAtoms()], {}

    def measure(sets: list[list[int]]) -> np.ndarray:
        texts = [analogue(smiles, own) for own in sets]
        made.update({own[0]: text for own, text in zip(sets, texts, strict=True) if len(own) == 1})
        beside = inputs[[row] * len(sets)] if inputs.width else inputs
        with collect_notes():  # They were made for the molecule itself.
            task = whole.of(molecules(run, [text or smiles for text in texts], beside), run.encoder)
        return value - values_of(run, task, scale)

    budget = int(np.clip(_WORK // len(elements), *_BUDGETS))
    sizes = measure_singly([range(len(elements))], measure, budget)
    effects = [
        Effect(str(n), "atom", size, elements[n], None, made[n], n)
        for n, size in sizes.items()
        if made[n]
    ]
    more, remarks = of_columns(run, whole, alone, value, scale)
    remarks = [_MEANING, *untried(len(elements) - len(sizes), "atom"), *remarks]
    return Measured(value, effects + more, remarks)


def molecules(run: Run, smiles: Sequence[str], inputs: pl.DataFrame) -> Dataset:
    """These as a table for the run."""
    schema = run.encoder.schema
    assert schema.molecules is not None
    return read_as(schema, pl.DataFrame([pl.Series(schema.molecules.smiles, smiles), *inputs]))
