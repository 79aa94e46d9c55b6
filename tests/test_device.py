"""Layers and training on `--device`, and what would make a GPU wait for its host."""

import subprocess
import sys
import traceback

import numpy as np
import pytest
import torch
from torch.utils import backend_registration

import gkat
from gkat.ops.mirror import Mirror
from gkat.ops.sparse import Pattern
from gkat.training.trainer import Diverged
from tests.builders import job_of
from tests.builders import many_graphs as graphs
from tests.builders import one_graph as nodes
from tests.reference import error, random_graph

COPIES = "item tolist numpy cpu nonzero unique __bool__ __int__ __float__ __index__"
# Adam's own state lies on the host, and the interpreter works there.
ALLOWED = ("/walking.py", "adjacency_matrix", "/triton/", "/torch/optim/", "there_and_back")
PLAIN = {"layers": 2, "attention": 1}


TASKS = {
    "whole graph": (nodes, {"settings": PLAIN}),
    "mini-batches": (nodes, {"settings": PLAIN | {"batch_nodes": 8, "fanout": 3}}),
    "graphs": (graphs, {"settings": PLAIN | {"batch_size": 4}}),
    "paper": (graphs, {"model": "paper", "settings": {"batch_size": 4}}),
}


def trainer_of(task, device="cpu", precision="fp32"):
    make, options = TASKS[task]
    job = job_of(make(), precision=precision, **options)
    estimator = job.options.family(job.candidates[0], job.problem.task.encoder)
    return estimator.to(device).trainer(job.problem)


@pytest.mark.parametrize("task", TASKS)
def test_a_step_on_triton_copies_nothing_to_the_host(triton, task, monkeypatch):
    """Every tensor claims not to be on the CPU, and the ways of reading one are watched."""
    trainer = trainer_of(task)
    steps, found = list(trainer.loader.epoch(0))[:2], []

    def watched(method):
        def call(*arguments, **named):
            stack = [f"{f.filename} {f.name}" for f in traceback.extract_stack()[:-1]]
            if not any(word in frame for word in ALLOWED for frame in stack):
                found.append(stack[-1])
            return method(*arguments, **named)

        return call

    monkeypatch.setattr(torch.Tensor, "is_cpu", property(lambda _: False))
    trainer.backward(steps[0])  # Seeds and counters are read once.
    for name in COPIES.split():
        monkeypatch.setattr(torch.Tensor, name, watched(getattr(torch.Tensor, name)))
    trainer.backward(steps[1])
    trainer.update(steps[1])
    assert (found, "backward" in triton) == ([], True)
    assert float(torch.ones(())) == len(found)  # The watch works.


@pytest.mark.skipif(
    not hasattr(backend_registration, "_setup_privateuseone_for_python_backend"),
    reason="this torch takes no backend written in Python",
)
def test_no_cpu_tensor_mixes_in_on_a_mock_device(pytestconfig):
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "tests/on_mock_device.py"]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_profiler_sees_no_copy_from_the_gpu_in_a_step(device):
    if device == "cpu":
        pytest.skip("needs --device cuda")
    trainer = trainer_of("whole graph", device)
    step = next(iter(trainer.loader.epoch(0)))
    for _ in range(2):  # The first step draws the walks and tries the kernels.
        with torch.profiler.profile() as profile:
            trainer.backward(step)
            trainer.update(step).item()
    assert sum("Memcpy DtoH" in event.name for event in profile.events()) == 1  # our own


def test_a_pattern_is_turned_alike_on_any_device(device, monkeypatch):
    row, col = torch.randint(9, (2, 40), generator=torch.Generator().manual_seed(0))
    wanted, order = Pattern.of(row, col, (11, 12))
    monkeypatch.setattr(torch.Tensor, "is_cpu", property(lambda _: False))
    found, same = Pattern.of(row.to(device), col.to(device), (11, 12))
    assert [x.tolist() for x in (*found, same)] == [x.tolist() for x in (*wanted, order)]


def test_a_mirror_follows_its_buffer(device, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cpu", property(lambda _: False))
    mirror, buffer = Mirror(), torch.tensor(3, device=device)
    assert [mirror.read(buffer), mirror.read(buffer.add_(1)), mirror.read(buffer + 1)] == [3, 4, 5]
    mirror.write(buffer, 9)
    assert (mirror.read(buffer), int(buffer)) == (9, 9)


@pytest.mark.parametrize("kernel", [gkat.kernels.RandomWalk, gkat.kernels.Adjacency])
def test_a_layer_on_the_device_is_its_float64_self(device, kernel):
    torch.manual_seed(0)
    graph, x = random_graph(3000, 9000), torch.randn(3000, 16)
    conv, found = gkat.nn.GKATConv(16, 8, 3, kernel=kernel()), []
    for place, dtype in (("cpu", torch.float64), (device, torch.float32)):
        own = x.to(place, dtype).requires_grad_()
        out = conv.to(place, dtype)(own, graph.to(place))
        found.append([out.cpu(), torch.autograd.grad(out.square().sum(), own)[0].cpu()])
    assert all(error(one, other) < 1e-4 for other, one in zip(*found, strict=True))


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
@pytest.mark.parametrize("task", ["whole graph", "mini-batches", "graphs"])
def test_training_on_the_device_learns_and_predicts_anywhere(device, task, precision, tmp_path):
    make, options = TASKS[task]
    given = {"epochs": 8, "precision": precision, "device": device, "progress": False}
    model = gkat.fit(make(), out=tmp_path / "run", **given, **options)
    assert model.metrics["test"]["accuracy"] > 0.8
    here, there = model.predict(make()), gkat.load(tmp_path / "run", "cpu").predict(make())
    np.testing.assert_allclose(here["y_prob_1"], there["y_prob_1"], atol=1e-3)


def test_mixed_precision_changes_the_steps(device):
    given = {"epochs": 1, "device": device, "progress": False}
    losses = [gkat.fit(graphs(), precision=p, **given).metrics["history"] for p in ("fp32", "bf16")]
    assert 1e-6 < abs(losses[0]["loss"][0] - losses[1]["loss"][0]) < 0.05
    with pytest.raises(gkat.InputError, match="Choose from: fp32, bf16, fp16"):
        gkat.fit(graphs(), precision="half")


def test_float16_that_always_overflows_is_an_error(device):
    trainer = trainer_of("graphs", device, precision="fp16")
    trainer.network.head.weight.register_hook(lambda grad: grad * torch.inf)
    with pytest.raises(Diverged, match="--precision bf16"):
        for epoch in range(20):
            trainer.learn(epoch)
