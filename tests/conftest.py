import gc
import importlib.util
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("gkat", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("gkat")


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="cuda runs the tests that take a device there")


def pytest_configure(config):
    """Both variables are read when their library is first used, and child processes get them."""
    if config.getoption("--device") == "cpu":
        os.environ |= {"CUDA_VISIBLE_DEVICES": "", "TRITON_INTERPRET": "1"}
    elif importlib.util.find_spec("triton") is None:
        raise pytest.UsageError("--device needs Triton, or the kernels would go untested")
    else:
        config.addinivalue_line("filterwarnings", "error:gkat's Triton kernels")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--device") != "cpu":
        items[:] = [item for item in items if "device" in item.fixturenames]
    # The longest go first, so that no worker is left with one at the end.
    items.sort(key=lambda item: item.path.name not in ("test_distributed.py", "test_triton.py"))
    gc.freeze()  # or every collection would walk through torch's modules


@pytest.fixture(scope="session")
def device(request):
    return request.config.getoption("--device")


@pytest.fixture
def triton(device, monkeypatch):
    """The fused ops run their Triton kernels on CPU tensors: in the interpreter, or by way of the
    GPU. Gives the list of the functions that have run."""
    pytest.importorskip("triton")
    from tests.accelerator import use_triton

    return use_triton(device, monkeypatch)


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
