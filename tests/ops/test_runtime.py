"""The compiled loops live peacefully with threads, forks and locked-down machines."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import gkat
from tests.reference import qkv, random_graph

CHECK = """
import torch, gkat
from tests.reference import assert_matches, formula, qkv, random_graph
torch.set_num_threads(1)
mask, phi, x = gkat.kernels.Complete()(random_graph(9, 0)), gkat.features.Favor(5, 20), qkv(9, e=11)
assert_matches(gkat.attention(*x, mask, phi), formula(*x, mask.to_dense(), phi), x, 1e-5)
assert torch.get_num_threads() == 1
"""


def attend(_=None):
    mask = gkat.kernels.RandomWalk(seed=0)(random_graph(3000, 20000))
    return gkat.attention(*qkv(3000, heads=2), mask, gkat.features.Favor(5, seed=0)).detach()


def python(code, root, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=root, env=os.environ | environment, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()


def test_two_python_threads_at_once():
    with ThreadPoolExecutor(2) as pool:
        assert all(torch.equal(out, attend()) for out in pool.map(attend, range(4)))


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_data_loader_workers_after_a_call_in_the_parent():
    wanted = attend()
    loader = torch.utils.data.DataLoader(range(2), num_workers=2, collate_fn=attend, timeout=120)
    assert [torch.allclose(out, wanted, atol=1e-6) for out in loader] == [True, True]


def test_eight_lanes_and_nowhere_to_cache(pytestconfig):
    # Permissions do not bind root, so every place to cache is made to refuse.
    no_cache = """
import numba.core.caching as caching
def refuse(self): raise PermissionError("read-only")
caching._CacheLocator.ensure_cache_path = refuse
import gkat.ops.vector
assert gkat.ops.vector.LANES == 8
"""
    python(no_cache + CHECK, pytestconfig.rootpath, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")


def test_the_layers_load_no_table_plot_or_command_line_library(pytestconfig):
    unwanted = {"polars", "sklearn", "matplotlib", "typer", "networkx", "torch_geometric"}
    code = f"import sys, gkat; gkat.nn.GKATConv(4, 4); assert not {unwanted} & set(sys.modules)"
    python(code, pytestconfig.rootpath)
