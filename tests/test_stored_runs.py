"""A run folder of each released format opens, whole. Never write these folders again."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import gkat
from gkat.cli import main

STORED = sorted((Path(__file__).parent / "stored").iterdir())


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
def test_it_predicts_as_it_did_and_saves_again(folder, tmp_path):
    model = gkat.load(folder / "run")
    model.save(tmp_path / "again")
    assert gkat.load(tmp_path / "again").metrics == model.metrics
    tables = ["--nodes", folder / "nodes.csv", "--edges", folder / "edges.csv"]
    for run in folder / "run", tmp_path / "again":
        out = tmp_path / f"{run.name}.csv"
        with pytest.raises(SystemExit, match="0"):
            main([str(word) for word in ("predict", run, *tables, "--out", out)])
        assert_frame_equal(
            pl.read_csv(out), pl.read_csv(folder / "run" / "predictions.csv"), abs_tol=1e-5
        )
