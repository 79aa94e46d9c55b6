"""The table of predictions.csv."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from gkat.data import Target
from gkat.errors import InputError


def column_names(id_name: str, targets: Sequence[Target]) -> list[str]:
    names = [id_name]
    for target in targets:
        names.append(f"{target.name}_pred")
        names.extend(f"{target.name}_prob_{name}" for name in target.classes or ())
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise InputError(
            f"Two columns of the predictions would be called {name!r}. "
            "Rename the id column or the target."
        )
    return names


def prediction_table(
    ids: pl.Series, predictions: Sequence[np.ndarray], targets: Sequence[Target]
) -> pl.DataFrame:
    columns = [ids]
    for target, predicted in zip(targets, predictions, strict=True):
        if target.classes is None:
            columns.append(pl.Series(predicted))
        else:
            columns.append(pl.Series(list(target.classes)).gather(predicted.argmax(axis=1)))
            columns.extend(pl.Series(probability) for probability in predicted.T)
    return pl.DataFrame(dict(zip(column_names(ids.name, targets), columns, strict=True)))
