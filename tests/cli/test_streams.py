"""Standard output and standard error that are closed, full or unread."""

import os
import subprocess
import sys
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

import gkat as library
from tests.builders import one_graph

DATA = "--nodes nodes.csv --edges edges.csv"
pytestmark = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")


@pytest.fixture(params=["full", "closed", "unread"])
def broken(request):
    """Opens a stream that cannot be written."""
    with ExitStack() as stack:

        def stream():
            if request.param == "closed":
                return None
            if request.param == "full":
                return stack.enter_context(Path("/dev/full").open("w"))
            reader, writer = os.pipe()
            os.close(reader)
            return stack.enter_context(os.fdopen(writer, "w"))

        stream.kind = request.param
        yield stream


def test_files_are_saved_and_a_lost_result_is_an_error(gkat, broken):
    for line in (
        f"train {DATA} --target status --epochs 1 --set attention=1 --out run",
        f"predict run {DATA} --out new.csv",
    ):
        with redirect_stdout(broken()), redirect_stderr(broken()):
            assert gkat(line).status == 0
    assert Path("new.csv").read_bytes() == Path("run/predictions.csv").read_bytes()
    explain = f"explain run {DATA} --node A00001"
    for line in (f"inspect {DATA}", f"inspect {DATA} --json", explain, "--version", "--help"):
        with redirect_stdout(broken()):
            done = gkat(line)
        lost = broken.kind != "unread"
        assert (done.status, "Cannot write standard output" in done.err) == (2 * lost, lost)


def test_an_error_keeps_its_status_and_its_stream(gkat, broken):
    with redirect_stderr(broken()):
        done = gkat("inspect absent.csv")
    assert (done.status, done.out) == (2, "")


def test_python_adds_nothing_as_it_exits():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "gkat", "--version"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    message = "Error: Cannot write standard output: No space left on device.\n"
    assert (done.returncode, done.stderr) == (2, message)


def test_fit_goes_on_too(tmp_path):
    with Path("/dev/full").open("wb", buffering=0) as full:
        stream = type("Full", (), {"write": lambda _, text: full.write(text.encode())})()
        stream.isatty = full.isatty
        with redirect_stdout(stream):
            library.fit(one_graph(), epochs=1, out=tmp_path / "run")
    assert library.load(tmp_path / "run").metrics["epochs"] == 1
