"""The compiled loops live peacefully with threads, forks and locked-down machines."""

import ctypes
import multiprocessing
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import gkat
from gkat.ops import pool
from tests.reference import qkv, random_graph

CHECK = """
import torch, gkat
from tests.reference import assert_matches, formula, qkv, random_graph
torch.set_num_threads(1)
mask, phi, x = gkat.kernels.Complete()(random_graph(9, 0)), gkat.features.Favor(5, 20), qkv(9, e=11)
assert_matches(gkat.attention(*x, mask, phi), formula(*x, mask.to_dense(), phi), x, 1e-5)
mask = gkat.kernels.Adjacency()(random_graph(9, 20))
assert_matches(gkat.attention(*x, mask), formula(*x, mask.to_dense()), x, 1e-5)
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
    return done.stderr.decode()


@pytest.fixture(params=["torch's threads", "our own"])
def either_pool(request, monkeypatch):
    if request.param == "our own":
        monkeypatch.setattr(pool, "_openmp", None)


def test_tasks_run_side_by_side_and_keep_their_order(either_pool):
    meeting = threading.Barrier(3, timeout=60)
    assert pool.run(lambda n: (meeting.wait(), n)[1], [(n,) for n in range(6)], 3) == [*range(6)]


def test_an_error_on_any_thread_reaches_the_caller(either_pool):
    meeting = threading.Barrier(2, timeout=60)

    def task():
        meeting.wait()
        if threading.current_thread() is not caller:
            raise KeyError("from the other thread")

    caller = threading.current_thread()
    with pytest.raises(KeyError, match="other thread"):
        pool.run(task, [(), ()], 2)


def test_no_two_threads_advance_an_iterator_at_once(either_pool, monkeypatch):
    """This iterator gives up the GIL halfway through a step, as if there were none."""

    class Unguarded:
        def __init__(self, numbers):
            self.numbers, self.place = numbers, 0

        def __iter__(self):
            return self

        def __next__(self):
            if (place := self.place) >= len(self.numbers):
                raise StopIteration
            time.sleep(1e-4)
            self.place = place + 1
            return self.numbers[place]

    monkeypatch.setattr(pool, "iter", Unguarded, raising=False)
    done = []
    pool.run(done.append, [(n,) for n in range(200)], 4)
    assert sorted(done) == [*range(200)]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the pool is our own")
def test_torchs_threads_are_found_whatever_their_library_is_called(threads, monkeypatch):
    import sklearn.utils._openmp_helpers  # noqa: F401, as it brings another OpenMP runtime

    def load(name, real=ctypes.CDLL, **options):
        return real(name.replace("libgomp", "renamed"), **options)

    monkeypatch.setattr(ctypes, "CDLL", load)
    for count in (3, 5):
        threads(count)
        assert pool._find_openmp().omp_get_max_threads() == count


def test_a_forked_child_still_has_threads():
    pool.run(abs, [(1,), (2,)], 2)
    child = multiprocessing.get_context("fork").Process(
        target=pool.run, args=(abs, [(1,), (2,)], 2)
    )
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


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
from gkat.report.terminal import compile_notice
notice = compile_notice()
notice.__enter__()
"""
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    assert python(no_cache + CHECK, pytestconfig.rootpath, **generic).count("Compiling") == 1


def test_the_layers_load_no_table_plot_or_command_line_library(pytestconfig):
    unwanted = {"polars", "sklearn", "matplotlib", "typer", "networkx", "torch_geometric"}
    code = f"import sys, gkat; gkat.nn.GKATConv(4, 4); assert not {unwanted} & set(sys.modules)"
    python(code, pytestconfig.rootpath)
