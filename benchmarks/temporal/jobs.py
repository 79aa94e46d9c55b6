"""Each job runs the command line with its defaults, and then any peer on the same rows."""

import json
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from sklearn.metrics import average_precision_score, mean_absolute_error, roc_auc_score

from benchmarks.common import in_new_process
from benchmarks.large.commands import gkat
from benchmarks.temporal import bank, hand_made

ACCOUNTS = 10_000
F1_NODES = "drivers", "races", "constructors", "circuits"
F1_EDGES = (
    "results",
    "driver_standings",
    "qualifying",
    "constructor_results",
    "constructor_standings",
)
F1_TEST = date(2010, 1, 1)


def run(data, name, row, seed):
    with TemporaryDirectory() as folder:
        return JOBS[name](data, Path(folder), row, seed)


def _train(folder, seed, *flags):
    done = gkat("train", *flags, "--seed", seed, "--out", folder / "run")
    metrics = json.loads((folder / "run" / "metrics.json").read_text())
    return metrics, {"seconds": done.seconds, "gigabytes": done.gigabytes}


def _ours(metrics, score):
    members = {name: own["test"][score] for name, own in metrics["blend"].items()}
    return {"ours": metrics["test"][score], "val": metrics["val"][score], **members}


def fraud(data, folder, kinds, seed):
    """`unseen` is on the accounts that have no training example, which cannot be memorised."""
    frames = bank.tables(kinds.split("+"), ACCOUNTS, seed)
    metrics, cost = _train(folder, seed, *bank.write(folder, frames), "--target", "fraud")
    ids, _, y, split = (own.to_numpy() for own in frames["examples"])
    merit, x = average_precision_score, hand_made.of_bank(frames)
    peer = hand_made.predictions(x, y, split, "binary", merit, seed)
    ours = pl.read_csv(folder / "run" / "predictions.csv")["fraud_prob_1"].to_numpy()
    test = split == "test"
    new = test & ~pl.Series(ids).is_in(ids[split == "train"].tolist()).to_numpy()
    unseen = {"ours": merit(y[new], ours[new]), "peer": merit(y[new], peer[new])}
    return _ours(metrics, "pr_auc") | cost | {"peer": merit(y[test], peer[test]), "unseen": unseen}


def formula_1(data, folder, task, seed):
    """`frozen` is the same model on tables that end where the test period begins."""
    files = {n: data / "temporal" / "f1" / f"{n}.csv.gz" for n in (*F1_NODES, *F1_EDGES)}
    files["examples"] = data / "temporal" / "f1" / f"task_driver_{task}.csv.gz"
    options = {"null_values": "\\N", "try_parse_dates": True, "infer_schema_length": None}
    frames = {name: pl.read_csv(file, **options) for name, file in files.items()}
    metrics, cost = _train(folder, seed, *_f1_flags(files), "--target", "y")

    y, split = (frames["examples"][name].to_numpy() for name in ("y", "split"))
    numeric = task == "position"
    score, sign = (mean_absolute_error, -1) if numeric else (roc_auc_score, 1)
    given = "l1" if numeric else "binary", lambda *both: sign * score(*both), seed
    peer = hand_made.predictions(hand_made.of_drivers(frames), y, split, *given)
    early = frames["races"].filter(pl.col("date") < F1_TEST)["raceId"].cast(str).implode()
    for name in ("races", *F1_EDGES):
        table, files[name] = pl.read_csv(files[name], infer_schema=False), folder / f"{name}.csv"
        table.filter(pl.col("raceId").is_in(early)).write_csv(files[name])
    gkat("predict", folder / "run", *_f1_flags(files), "--out", folder / "frozen.csv")
    frozen = pl.read_csv(folder / "frozen.csv")["y_pred" if numeric else "y_prob_1"].to_numpy()
    test = split == "test"
    others = {"peer": score(y[test], peer[test]), "frozen": score(y[test], frozen[test])}
    return _ours(metrics, "mae" if numeric else "auc") | cost | others


def _f1_flags(files):
    flags = dict.fromkeys(F1_NODES, "--nodes") | dict.fromkeys(F1_EDGES, "--edges")
    return [own for name, file in files.items() for own in (flags.get(name, "--examples"), file)]


def messages(data, folder, _, seed):
    from benchmarks.temporal import tgn

    flags = "--edges", data / "temporal" / "college_msg.csv.gz", "--edge-time", "time"
    metrics, cost = _train(folder, seed, *flags, "--task", "links")
    peer = tgn.average_precision(pl.read_csv(folder / "run" / "split.csv"), seed)
    edge_bank = metrics["baselines"]["edge_bank"]["test"]["ap"]
    return _ours(metrics, "ap") | cost | {"peer": peer, "edge bank": edge_bank}


def scale(data, folder, accounts, seed):
    # A child's peak memory starts from its parent's, so this process has to stay small.
    flags, sizes = in_new_process(_large_bank, folder, int(accounts), seed)
    metrics, cost = _train(folder, seed, *flags, "--target", "fraud")
    done = gkat("predict", folder / "run", *flags, "--out", folder / "again.csv")
    predicting = {"seconds": done.seconds, "gigabytes": done.gigabytes}
    return _ours(metrics, "pr_auc") | cost | sizes | {"predict": predicting}


def _large_bank(folder, accounts, seed):
    frames = bank.tables(bank.KINDS, accounts, seed, payments_each=12.6)
    events = len(frames["payments"]) + len(frames["logins"])
    return bank.write(folder, frames), {"events": events, "examples": len(frames["examples"])}


JOBS = {"fraud": fraud, "f1": formula_1, "messages": messages, "scale": scale}
ROWS = {
    "fraud": ([*bank.KINDS, "+".join(bank.KINDS)], 5),
    "f1": (["dnf", "top3", "position"], 3),
    "messages": (["college"], 3),
    "scale": (["50000", "500000"], 1),
}
"""Each job's rows, and how many seeds."""
