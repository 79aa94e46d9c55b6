"""Our own models' runs, through the public interface."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import gkat
from benchmarks.accuracy.settings import CAP_SECONDS
from gkat import synthetic


def fit(problem, data, settings):
    row, options = problem.row, {"seed": problem.seed, "device": "cpu", "progress": False}
    _compile(row, options)
    start = time.process_time()
    model = gkat.fit(data, settings=settings, **options)
    seconds, metrics = time.process_time() - start, model.metrics
    return {
        **problem.scores(_predictions(model, problem.targets)),
        "seconds": seconds,
        "epochs": metrics["epochs"],
        "best_epoch": metrics["best_epoch"],
        "capped": seconds > CAP_SECONDS,
        "baselines": {name: row.scores(scores) for name, scores in metrics["baselines"].items()},
        "members": {name: row.scores(scores) for name, scores in metrics["blend"].items()},
        "network_weight": sum((w := metrics["blend"]["gkat"]["weights"]).values()) / len(w),
    }


def _compile(row, options):
    """Loads the compiled loops and the libraries, which is not timed."""
    if row.kind == "nodes":
        points = {"x": range(80), "z": [i % 7 for i in range(80)], "y": ["a"] * 40 + ["b"] * 40}
        data = gkat.read(pl.DataFrame(points), knn="x,z", target="y")
    else:
        data = synthetic.induced_cycles(40)
    gkat.fit(data, epochs=1, **options)


def _predictions(model, targets):
    with TemporaryDirectory() as folder:
        model.save(Path(folder, "run"))
        table = pl.read_csv(Path(folder, "run", "predictions.csv"), infer_schema_length=None)
    return [
        table.select(f"{own.name}_prob_{name}" for name in own.classes).to_numpy()
        if own.classes
        else table[f"{own.name}_pred"].to_numpy()
        for own in targets
    ]


def tune(data, trials, **options):
    tuned = gkat.tune(data, trials=trials, seed=0, device="cpu", progress=False, **options)
    return dict(tuned.settings)
