import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
CLAIMS = {
    "swap_a_layer.py": lambda run: run["after"] > run["before"] + 0.05,
    "custom_kernel.py": lambda run: min(run["accuracies"].values()) > 0.75,
    "image_grid.py": lambda run: run["offset"] == run["SHIFT"] and run["loss"] < 0.5,
    "make_tables.py": lambda run: len(list(Path().glob("*.csv"))) == 13,
    "draw_kernels.py": lambda run: Path(run["path"]).read_bytes().startswith(b"\x89PNG"),
}


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.py")))
def test_an_example_shows_what_it_claims(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name])
    assert CLAIMS[name](runpy.run_path(str(EXAMPLES / name)))
