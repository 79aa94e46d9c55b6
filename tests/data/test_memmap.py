import tempfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gkat
from gkat.data import Encoder, limits, memmap
from gkat.data.edges import EdgeTable, merge_edges, merge_mapped
from gkat.data.summary import summarise
from gkat.io import npz


def listing(edges):
    index, weight = edges
    weight = np.ones(index.shape[1]) if weight is None else weight
    return sorted(zip(*index.tolist(), weight.tolist(), strict=True))


def in_small_chunks(patch):
    patch.setattr(memmap, "PIECE", 32)
    patch.setattr(npz, "LEAST_MAPPED", 1)


@given(st.integers(0, 99), st.booleans(), st.booleans(), st.sampled_from([0, 0.97, 1]))
def test_edges_merge_on_disk_as_in_memory(seed, directed, weighted, mirrored):
    rng = np.random.default_rng(seed)
    pairs, weight = rng.integers(25, size=(2, 100)), rng.integers(4, size=100).astype(float)
    again = rng.random(100) < mirrored
    pairs, weight = np.hstack([pairs, pairs[::-1, again]]), np.hstack([weight, weight[again]])
    table = EdgeTable(pairs, weight if weighted else None)
    wanted = merge_edges(table, directed=directed)
    with pytest.MonkeyPatch.context() as patch:
        in_small_chunks(patch)
        found = merge_mapped(table, directed=directed)
    assert listing((found.index, found.weight)) == listing((wanted.index, wanted.weight))


@pytest.fixture
def archive(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "graph.npz"
    x = np.asfortranarray(rng.normal(size=(200, 5)))
    x[3, 2] = np.nan
    edges = rng.integers(200, size=(150, 2), dtype=np.int32)
    np.savez(path, edges=edges, x=x, y=rng.integers(3, size=200), edge_weight=rng.random(150))
    return path


@pytest.mark.parametrize("directed", [False, True])
def test_a_large_archive_stays_on_disk_and_reads_the_same(archive, monkeypatch, directed):
    def everything():
        data = gkat.read(archive, directed=directed)
        return Encoder.fit(data, 0)[0].transform(data), summarise(data, 0)

    wanted, summary = everything()
    in_small_chunks(monkeypatch)
    monkeypatch.setattr(limits, "memory", lambda: 200 * 256 + 1)  # room for the nodes alone
    found, same = everything()
    assert all(map(memmap.is_mapped, (found.x, found.edge_index, found.edge_weight)))
    np.testing.assert_allclose(found.x, wanted.x, rtol=1e-6)
    edges = [listing((data.edge_index, data.edge_weight)) for data in (found, wanted)]
    assert (edges[0], same) == (edges[1], summary)


def test_damage_and_pickles_are_refused_when_mapped_too(archive, monkeypatch):
    in_small_chunks(monkeypatch)
    content = bytearray(archive.read_bytes())
    content[len(content) // 2] ^= 1
    archive.write_bytes(content)
    with pytest.raises(gkat.InputError, match="'x' is damaged"):
        gkat.read(archive)
    np.savez(archive, edges=np.array([[0, 1]], object))
    with pytest.raises(gkat.InputError, match="pickled"):
        gkat.read(archive)


def test_a_full_temporary_folder_is_named(archive, monkeypatch):
    def full(*args):
        raise OSError(28, "No space left on device")

    in_small_chunks(monkeypatch)
    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(gkat.InputError, match=r"No space left on device.*TMPDIR"):
        gkat.read(archive)


def test_a_users_private_map_keeps_its_changes(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros(10_000))
    x = np.load(tmp_path / "x.npy", mmap_mode="c")
    x[:] = 1
    assert sum(x[part].sum() for part in memmap.chunks(x)) == x.sum() == 10_000


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_the_limits_of_a_control_group_are_found(tmp_path, line, file):
    files = {"proc/self/cgroup": line, "sys/fs/cgroup/memory.max": "max\n"}
    for name, text in (files | {f"sys/fs/cgroup/{file}": "123\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(limits.group_limits(tmp_path)) == [123]
