"""Each question is asked in one package. Import rules are in pyproject.toml."""

import ast
import re
from pathlib import Path

import pytest

import gkat
from gkat.models import MODELS
from gkat.tasks import TASKS

SOURCE = Path(gkat.__file__).parent
NETWORKS = "GKAT|PaperGKAT|Graphormer"
QUESTIONS = {
    "which model": (
        ["models"],
        rf"model\b.*'({'|'.join(MODELS)})'|isinstance\(.*\b({NETWORKS}|\w+Estimator|\w+Config)\b",
    ),
    # The networks' released argument is called `graph_level`.
    "which level": (
        ["tasks", "nn"],
        rf"level\b.*'({'|'.join(TASKS)})'|graph_level|\.pooled|isinstance\(.*Task\b",
    ),
}


def conditions(text):
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.If | ast.IfExp | ast.While):
            yield node.lineno, ast.unparse(node.test)
        elif isinstance(node, ast.Compare | ast.BoolOp):
            yield node.lineno, ast.unparse(node)


def asking(question, text):
    return sorted({n for n, test in conditions(text) if re.search(QUESTIONS[question][1], test)})


@pytest.mark.parametrize("question", QUESTIONS)
def test_no_other_package_asks(question):
    files = [path.relative_to(SOURCE) for path in SOURCE.rglob("*.py")]
    others = [path for path in files if path.parts[0] not in QUESTIONS[question][0]]
    found = {str(path): asking(question, (SOURCE / path).read_text("utf-8")) for path in others}
    assert {path: lines for path, lines in found.items() if lines} == {}


def test_the_questions_are_recognised():
    text = 'a = model == "paper"\nif isinstance(n, GKAT): ...\nb = 1 if d.graph_level else 2\n'
    text += 'c = schema.target.level != "node"'
    assert [asking(question, text) for question in QUESTIONS] == [[1, 2], [3, 4]]
