"""chemprop, run as a program on our split and scored by our code."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.accuracy.settings import CAP_SECONDS, CHEMPROP
from gkat.data import TEST

FLAGS = {
    "channels": "--message-hidden-dim",
    "layers": "--depth",
    "dropout": "--dropout",
    "lr": "--max-lr",
    "epochs": "--epochs",
}


def fit(program, smiles, problem, peer):
    (target,), table = problem.targets, molecule_table(smiles, problem)
    flags = {
        "--smiles-columns": "smiles",
        "--target-columns": "y",
        "--splits-column": "split",
        "--task-type": "regression" if target.classes is None else "classification",
        "--pytorch-seed": problem.seed,
        "--data-seed": problem.seed,
        "--accelerator": "cpu",
    }
    # Only what tuning or --epochs changed is passed, so the rest is chemprop's own default.
    flags |= {
        f: getattr(peer, k) for k, f in FLAGS.items() if getattr(peer, k) != getattr(CHEMPROP, k)
    }
    if peer.epochs <= 2:
        flags["--warmup-epochs"] = 0  # it refuses a run that is all warm-up
    with tempfile.TemporaryDirectory() as folder:
        table.write_csv(Path(folder, "molecules.csv"))
        flags |= {"--data-path": "molecules.csv", "--output-dir": "out"}
        arguments = [str(word) for pair in flags.items() for word in pair]
        start_up = _cpu_seconds([program, "train", "--help"], folder)
        seconds = max(_cpu_seconds([program, "train", *arguments], folder) - start_up, 0.0)
        model = Path(folder, "out", "model_0")
        predicted = pl.read_csv(model / "test_predictions.csv")
        (best,) = model.glob("checkpoints/best-epoch=*")

    asked, values = table.filter(split="test"), np.zeros(problem.data.num_rows)
    if not predicted["smiles"].equals(asked["smiles"]):
        raise RuntimeError("chemprop's predictions are not for the test molecules, in order.")
    values[asked["row"].to_numpy()] = predicted["y"].to_numpy()
    predictions = values if target.classes is None else np.column_stack([1 - values, values])
    return {
        "seconds": seconds,
        **problem.scores([predictions]),
        "epochs": peer.epochs,
        "best_epoch": int(best.name.removeprefix("best-epoch=").split("-")[0]) + 1,
        "capped": seconds > CAP_SECONDS,
    }


def molecule_table(smiles, problem):
    """chemprop predicts only its test rows, so the validation rows stand among those as well."""
    (target,), y = problem.targets, problem.data.y[:, 0]
    y = target.values(y) if target.classes is None else y
    table = pl.DataFrame({"smiles": smiles.str.strip_chars(), "y": y}).with_row_index("row")
    scored = np.concatenate([problem.val, np.flatnonzero(problem.split == TEST)])
    parts = {"train": problem.train, "val": problem.val, "test": scored}
    return pl.concat(table[rows].with_columns(split=pl.lit(name)) for name, rows in parts.items())


def _cpu_seconds(command, folder):
    before = os.times()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"chemprop ended with status {done.returncode}:\n{done.stderr[-2000:]}")
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
