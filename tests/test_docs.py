"""The manual's snippets run as printed, its links hold, and its reference is current."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from gkat.cli import main
from gkat.runs.job import Job

ROOT = Path(__file__).parents[1]
SNIPPET = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = {
    str(path.relative_to(ROOT)): path.read_text("utf-8")
    for pattern in ("README.md", "CONTRIBUTING.md", "benchmarks/README.md", "docs/**/*.md")
    for path in sorted(ROOT.glob(pattern))
}


@pytest.fixture
def brief_training(monkeypatch):
    train = Job.train

    def one_pass(job, config, *rest):
        return train(job, config.changed(epochs=1, passes=1), *rest)

    monkeypatch.setattr(Job, "train", one_pass)


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if SNIPPET.search(text)])
def test_snippets_run(page, tmp_path, monkeypatch, capsys, brief_training):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / "make_tables.py"))
    names = {}
    for language, code in SNIPPET.findall(PAGES[page]):
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            with pytest.raises(SystemExit) as stop:
                main(arguments)
            assert (program, stop.value.code) == ("gkat", 0), capsys.readouterr().err


def test_the_reference_is_current():
    page = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["page"]
    assert PAGES["docs/reference.md"] == page(), "Run `make docs`."


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = ((ROOT / page).parent / file).resolve() if file else ROOT / page
        assert path.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
