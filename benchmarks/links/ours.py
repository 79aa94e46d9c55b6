"""gkat, as the commands that a user would type."""

import json

import numpy as np
import polars as pl

from benchmarks.large.commands import gkat


def run_ours(name, flags, scratch, seed):
    run = scratch / "run"
    done = gkat("train", *_typed(flags), "--seed", seed, "--out", run)
    metrics = json.loads((run / "metrics.json").read_text())
    others = metrics["baselines"] | metrics["blend"]
    result = {part: _numbers(metrics[part]) for part in ("val", "test")}
    result["others"] = {who: _numbers(own["test"]) for who, own in others.items()}
    result |= {"seconds": done.seconds, "gigabytes": done.gigabytes}
    return result | (_AS_PUBLISHED[name](run, flags, scratch) if name in _AS_PUBLISHED else {})


def top_of_dblp(data, scratch):
    edges, run, out = (
        data / "large" / "com-dblp.ungraph.txt.gz",
        scratch / "run",
        scratch / "top.csv",
    )
    trained = gkat("train", "--edges", edges, "--task", "links", "--out", run)
    done = gkat("predict", run, "--edges", edges, "--top", 10, "--out", out)
    return {
        "test": _numbers(json.loads((run / "metrics.json").read_text())["test"]),
        "rows": len(pl.read_csv(out)),
        "seconds": trained.seconds,
        "gigabytes": trained.gigabytes,
        "predict": {"seconds": done.seconds, "gigabytes": done.gigabytes},
    }


def _ddi(run, flags, scratch):
    """OGB lets a model see only the training edges."""
    arrays = np.load(flags["path"])
    asked = np.vstack([arrays["test"], arrays["test_neg"]])
    for name, pairs in (("edges", arrays["train"]), ("pairs", asked)):
        pl.DataFrame(pairs, ["source", "target"]).write_csv(scratch / f"{name}.csv")
    files = "--edges", scratch / "edges.csv", "--pairs", scratch / "pairs.csv"
    done = gkat("predict", run, *files, "--out", scratch / "scores.csv")
    scores = pl.read_csv(scratch / "scores.csv")["link_prob"].to_numpy()
    links, others = np.split(scores, [len(arrays["test"])])
    cost = {"seconds": done.seconds, "gigabytes": done.gigabytes}
    return {"as published": float((links > np.sort(others)[-20]).mean()), "predict": cost}


def _gowalla(run, flags, scratch):
    """Every user, where a run scores a sample."""
    train, test = flags["edges"]
    done = gkat("predict", run, "--edges", train, "--top", 20, "--out", scratch / "top.csv")
    top = pl.read_csv(scratch / "top.csv").rename({"source": "user", "target": "item"})
    hits = pl.read_csv(test).join(top, on=["user", "item"], how="left")
    recall = hits.group_by("user").agg(pl.col("rank").is_not_null().mean())["rank"].mean()
    return {
        "as published": recall,
        "predict": {"seconds": done.seconds, "gigabytes": done.gigabytes},
    }


_AS_PUBLISHED = {"ddi": _ddi, "gowalla": _gowalla}


def _typed(flags):
    for name, values in flags.items():
        for value in values if isinstance(values, list) else [values]:
            yield from [f"--{name.replace('_', '-')}"] * (name != "path")
            yield from [value] * (value is not True)


def _numbers(scores):
    return {name: round(value, 5) for name, value in scores.items() if isinstance(value, float)}
