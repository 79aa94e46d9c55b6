import numpy as np
import pytest


@pytest.fixture
def poisoned(monkeypatch):
    """Fresh float buffers hold NaN."""
    empty = np.empty

    def fresh(*arguments, **options):
        array = empty(*arguments, **options)
        if array.dtype == np.float32:
            array.fill(np.nan)
        return array

    monkeypatch.setattr("gkat.ops.runtime.np", type("", (), vars(np) | {"empty": fresh}))
