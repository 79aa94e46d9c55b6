"""Our own models' runs, through the public interface."""

import time

import gkat
from benchmarks.accuracy.settings import CAP_SECONDS


def fit(row, data, run, settings):
    options = {"seed": run, "device": "cpu", "progress": False}
    gkat.fit(data, settings=settings | {"epochs": 1}, **options)  # compiles
    start = time.process_time()
    metrics = gkat.fit(data, settings=settings, **options).metrics
    seconds = time.process_time() - start
    return {
        **row.scores(metrics),
        "seconds": seconds,
        "epochs": metrics["epochs"],
        "best_epoch": metrics["best_epoch"],
        "capped": seconds > CAP_SECONDS,
        "baselines": {name: row.scores(scores) for name, scores in metrics["baselines"].items()},
    }


def tune(data, trials, **options):
    tuned = gkat.tune(data, trials=trials, seed=0, device="cpu", progress=False, **options)
    return dict(tuned.settings)
