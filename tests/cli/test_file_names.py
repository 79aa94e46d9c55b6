"""A run folder names the user's files without their folders."""

import json
from pathlib import Path

import pytest

from gkat.report.file_names import without_folders


@pytest.mark.parametrize("command", ["train", "tune --trials 1"])
def test_no_file_of_the_run_has_a_folder(gkat, tmp_path, command):
    header, *rows = Path("edges.csv").read_text().splitlines()
    flags = []
    for number in (1, 2):
        (home := tmp_path / f"my secret {number}").mkdir()
        (home / "e.csv").write_text("\n".join([header, *rows, *["A00001,stranger"] * number]))
        flags += ["--edges", home / "e.csv"]
    (home / "words.json").write_text('{"A00001": [1, 2], "A00002": [2]}')
    flags += [
        "--nodes",
        Path("nodes.csv").rename(home / "n.csv"),
        "--features",
        home / "words.json",
    ]
    flags += ["--out", tmp_path / "run"]
    done = gkat(f"{command} --target status --unknown-nodes drop --epochs 1", *flags)
    assert (done.status, str(home) in done.out) == (0, True)
    for path in Path("run").iterdir():
        assert b"secret" not in path.read_bytes()
        assert tmp_path.name.encode() not in path.read_bytes()
    notes = json.loads(Path("run/metrics.json").read_text())["notes"]
    assert any(note.startswith("words.json lists no features") for note in notes)
    assert any(note.startswith("e.csv + e.csv (2) repeats") for note in notes)
    assert "e.csv (2)" in Path("run/report.html").read_text().partition("<main>")[0]


def test_only_paths_change():
    paths = [Path("/a/b/e.csv"), Path("e.csv"), Path("/a/b/book.xlsx"), Path("../c/set")]
    changes = {
        "/a/b/e.csv, line 2, and e.csv.": "e.csv (2), line 2, and e.csv.",
        "/a/b/book.xlsx:Shops and /a/b/e.csv.gz": "book.xlsx:Shops and e.csv.gz",
        "../c/set/A.txt": "set/A.txt",
        "'/x/a/b/e.csv' and km/h": "'/x/a/b/e.csv' and km/h",
    }
    assert without_folders(list(changes), paths) == list(changes.values())
