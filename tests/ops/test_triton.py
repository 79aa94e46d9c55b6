import json
import os
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
import torch

import gkat
from gkat.ops import choice, factored, softmax
from tests.ops import test_factored, test_softmax
from tests.reference import assert_matches, formula, qkv, random_graph, star

give_up = choice._give_up
both_ops = pytest.mark.parametrize(
    "phi", [None, gkat.features.Favor(5, seed=0)], ids=["exact", "φ"]
)
LAUNCHED = {"factored": 5, "softmax": 5}


def attend(phi, dtype=torch.float32, graph=None, tolerance=1e-5):
    graph = graph or random_graph(20, 60)
    kernel = gkat.kernels.LearnedWalk(3, sides="both" if phi else "query", walks=None, steps=2)
    mask, inputs = kernel(graph), qkv(graph.num_nodes, dtype=dtype)
    out, wanted = gkat.attention(*inputs, mask, phi), formula(*inputs, mask.to_dense(), phi)
    assert out.dtype == dtype
    assert_matches(out, wanted, [*inputs, kernel.logits], tolerance)


@pytest.mark.parametrize("seed", range(6))
def test_triton_takes_any_shape(triton, seed, monkeypatch):
    from gkat.ops import pieces

    if seed < 2:  # as on a GPU
        monkeypatch.setattr(pieces, "TASKS", 4)
    monkeypatch.setattr(pieces, "LONGEST", [1024, 5, 40][seed % 3])
    heads, d, e, m = [(1, 1, 1, 1), (2, 3, 17, 9), (9, 19, 8, 33), (5, 8, 40, 16)][seed % 4]
    test_factored.check("chosen", 12 if seed < 2 else 150, heads, d, e, m, seed)
    test_softmax.check(heads, d, e, seed % 2, seed)
    assert {"forward", "backward"} == set(triton)


@both_ops
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.bfloat16, 1e-2), (torch.float16, 2e-3)])
def test_triton_sums_half_precision_in_float32(triton, phi, dtype, tolerance):
    attend(phi, dtype, star(100), tolerance)
    assert triton == ["forward", "backward"]


def test_triton_keeps_the_ratio_of_subnormal_weights(triton):
    test_softmax.test_subnormal_weights_keep_their_ratio()
    assert triton == ["forward"]


def test_tritons_trial_ignores_the_default_dtype():
    torch.set_default_dtype(torch.float64)
    try:
        *_, grad, mask = choice.trial_inputs(torch.device("cpu"), torch.float16)
    finally:
        torch.set_default_dtype(torch.float32)
    assert grad.dtype == mask.weight.dtype == torch.float32


@both_ops
def test_triton_is_tried_once_on_a_device(triton, phi, monkeypatch):
    from gkat.ops import pieces

    monkeypatch.setattr(pieces, "LONGEST", 1024)
    monkeypatch.setattr(pieces, "TASKS", pieces.TASKS * (4 if pieces.TASKS > 4 else 1))
    monkeypatch.setattr((factored if phi else softmax)._ways, "trusted", set())
    state = torch.get_rng_state()
    gkat.attention(*qkv(4), gkat.kernels.Adjacency()(random_graph(4, 4)), phi)
    assert torch.equal(state, torch.get_rng_state())
    attend(phi)
    assert triton == ["forward", "backward", "forward", "forward", "backward"]


@both_ops
@pytest.mark.parametrize("fault", ["wrong", "raises"])
def test_triton_that_fails_gives_way_with_one_warning(triton, phi, fault, monkeypatch):
    from gkat.ops import pieces

    monkeypatch.setattr(pieces, "launch", lambda *a, **k: None if fault == "wrong" else 1 / 0)
    monkeypatch.setattr(choice, "_give_up", give_up)
    monkeypatch.setattr((factored if phi else softmax)._ways, "trusted", set())
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        attend(phi)
        attend(None)
    assert ["reference implementation" in str(warning.message) for warning in said] == [True]


@both_ops
def test_triton_steps_aside_when_asked(triton, phi, monkeypatch):
    torch.use_deterministic_algorithms(True)
    try:
        attend(phi)
    finally:
        torch.use_deterministic_algorithms(False)
    with monkeypatch.context() as patch:
        patch.setattr(choice, "_has_triton", lambda: False)
        attend(phi, torch.float16, tolerance=2e-3)
    monkeypatch.setenv("GKAT_PLAIN", "1")
    monkeypatch.setattr((factored if phi else softmax)._ways, "cpu", None)
    attend(phi)
    assert not triton


def offline(cache, chip, *jobs):
    """The records of compile_triton.py."""
    pytest.importorskip("triton")
    script = Path(__file__).with_name("compile_triton.py")
    variables = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(cache)}
    command = [sys.executable, script, str(chip), *jobs]
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("chip", [80, 90])
def test_triton_compiles_every_kernel_in_every_dtype(chip, tmp_path):
    built = offline(tmp_path, chip, "dtypes", *["largest"] * (chip == 80))
    assert len({(one["kernel"], one["dtype"]) for one in built}) == 3 * sum(LAUNCHED.values())
    assert all(one["size"] > 0 and one["shared"] < 48 * 1024 for one in built)
    narrow = [one for one in built if one["width"] <= 16 and one["kernel"].endswith("_backward")]
    assert {one["spilled"] for one in narrow} == {0}


def test_triton_spills_nothing_on_sm_89_and_compiles_once_for_any_batch(tmp_path):
    *built, counts = offline(tmp_path, 89, "backward", "batches")
    assert [one["spilled"] for one in built] == [0, 0]
    assert len({name.split()[0] for name in counts}) == sum(LAUNCHED.values())
    assert set(counts.values()) == {1}, counts
