import re
from types import SimpleNamespace

import pytest

from gkat.cli import main
from gkat.data import demo


@pytest.fixture
def gkat(capsys, tmp_path, monkeypatch):
    """Runs a command in a folder that holds nodes.csv and edges.csv."""
    monkeypatch.chdir(tmp_path)
    accounts, transfers = demo.generate(6, seed=0)
    accounts.write_csv("nodes.csv")
    transfers.write_csv("edges.csv")

    def run(line, *more):
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), *map(str, more)])
        out, err = capsys.readouterr()
        err = re.sub("Compiling the kernels.*\n", "", err)  # said to whichever test comes first
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run
