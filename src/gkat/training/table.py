"""The table of predictions.csv."""

from collections import Counter
from collections.abc import Sequence
from io import BytesIO

import numpy as np
import polars as pl

from gkat.data import Dataset, Target
from gkat.errors import InputError


def column_names(id_name: str, targets: Sequence[Target], spread: bool) -> list[str]:
    names = [id_name]
    for target in targets:
        names.append(f"{target.name}_pred")
        names.extend(f"{target.name}_prob_{name}" for name in target.classes or ())
        if spread:
            names.append(f"{target.name}_std")
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise InputError(
            f"Two columns of the predictions would be called {name!r}. "
            "Rename the id column or the target."
        )
    return names


def prediction_table(
    data: Dataset,
    predictions: Sequence[np.ndarray],
    spreads: Sequence[np.ndarray] | None,
    targets: Sequence[Target],
) -> pl.DataFrame:
    """A row for each row of `data`. One that could not be read has only its id."""
    columns = []
    for i, (target, predicted) in enumerate(zip(targets, predictions, strict=True)):
        if target.classes is None:
            columns.append(pl.Series(predicted))
        else:
            columns.append(pl.Series(list(target.classes)).gather(predicted.argmax(axis=1)))
            columns.extend(pl.Series(probability) for probability in predicted.T)
        if spreads is not None:
            columns.append(pl.Series(spreads[i]))
    if data.unreadable is not None:
        columns = [column.set(pl.Series(data.unreadable), None) for column in columns]
    names = column_names(data.ids.name, targets, spreads is not None)
    table = pl.DataFrame(dict(zip(names, [data.ids, *columns], strict=True)))
    return table if data.row_tables is None else table.with_columns(data.row_tables)


def csv_bytes(table: pl.DataFrame) -> bytes:
    """Not by way of a string, which would hold a large table twice."""
    table.write_csv(content := BytesIO())
    return content.getvalue()
