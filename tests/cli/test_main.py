import io
import subprocess
import sys

import pytest

from gkat import __version__
from gkat.report.terminal import say


@pytest.mark.parametrize(
    ("args", "expected"),
    [("--help", "tune"), ("--version", __version__), ("train --help", "--split-column")],
)
def test_help_loads_no_heavy_library(args, expected):
    command = [sys.executable, "-X", "importtime", "-m", "gkat", *args.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert expected in done.stdout
    assert "typer" in imported
    assert not imported & {"torch", "polars", "numpy", "numba", "sklearn"}


def test_text_that_the_terminal_cannot_encode_is_escaped():
    stream = io.TextIOWrapper(io.BytesIO(), "ascii")
    say("Zoë\r\x9b", stream)
    assert stream.buffer.getvalue() == b"Zo\\xeb\\r\\x9b\n"
