import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("gkat", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("gkat")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("GKAT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("GKAT_DATA names no folder of data sets")
    return Path(folder)


@pytest.fixture
def threads():
    """Sets torch's thread count for one test."""
    import torch

    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)
