"""What the manual of each release documents still works. A release may add, and never take away.

`released_interface.toml` is the record. Add a new release's interface to it, and change nothing.
"""

import ast
import inspect
import json
import pkgutil
import tomllib
from inspect import Parameter
from pathlib import Path

import networkx as nx
import pytest

import gkat
from tests.stored.case import command

HERE = Path(__file__).parent
RELEASED = tomllib.loads((HERE / "released_interface.toml").read_text(encoding="utf-8"))
INPUTS = HERE / "stored" / "format-1"
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def recorded_parameters(text):
    """The names that may be given by position, all the names, and the defaults."""
    arguments = ast.parse(f"def f({text}): ...").body[0].args
    positional = [argument.arg for argument in arguments.args]
    keywords = [argument.arg for argument in arguments.kwonlyargs]
    defaults = dict(zip(reversed(positional), reversed(arguments.defaults), strict=False))
    defaults |= dict(zip(keywords, arguments.kw_defaults, strict=True))
    values = {name: ast.literal_eval(node) for name, node in defaults.items() if node}
    return positional, positional + keywords, values


def key_paths(value, path=""):
    """Every key of nested JSON, as `columns.name`."""
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, path)}
    if not isinstance(value, dict):
        return set()
    inner = (key_paths(item, f"{path}{key}.") for key, item in value.items())
    return {path + key for key in value}.union(*inner)


def printed_json(words, scratch, capsys):
    """What a command prints as JSON; for `train`, its metrics.json."""
    more = {
        "inspect": ["--json"],
        "explain": ["--json", "--out", scratch / "picture.svg"],
        "train": ["--out", scratch / "run", "--epochs", 1, "--set", "channels=8"],
    }
    assert command(*words, *more[words[0]]) == 0
    if words[0] == "train":
        return json.loads((scratch / "run" / "metrics.json").read_bytes())
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("name", RELEASED["signatures"])
def test_a_function_takes_the_arguments_that_it_did(name):
    positional, names, defaults = recorded_parameters(RELEASED["signatures"][name])
    today = inspect.signature(pkgutil.resolve_name(name)).parameters
    by_position = [n for n, p in today.items() if p.kind is Parameter.POSITIONAL_OR_KEYWORD]
    assert by_position[: len(positional)] == positional
    assert set(names) <= set(today)
    assert {n: today[n].default for n in defaults} == defaults
    for added in (p for n, p in today.items() if n not in names):
        assert added.default is not Parameter.empty or added.kind in VARIADIC, added


def test_the_other_members_remain():
    assert set(RELEASED["exported"]) <= set(gkat.__all__)
    assert gkat.InputError is pkgutil.resolve_name("gkat.errors.InputError")
    assert issubclass(gkat.InputError, ValueError)
    assert isinstance(gkat.Model.metrics, property)
    assert isinstance(gkat.Model.settings, property)
    assert gkat.kernels.Kernel.sparse is False
    assert gkat.read(nx.to_scipy_sparse_array(nx.path_graph(3))).notes is not None


@pytest.mark.parametrize("verb", RELEASED["commands"])
def test_a_command_takes_the_flags_that_it_did(verb, capsys):
    """The parser refuses an unknown flag, and a missing or surplus value, before it gives help."""
    flags = RELEASED["commands"][verb].split()
    flags += RELEASED["data_flags"].split() if verb != "demo" else []
    for flag in flags:
        assert command(verb, flag, "--help") == 0, flag
        assert f"gkat {verb}" in capsys.readouterr().out
    assert command(verb, "--no-such-flag", "--help") == 2


@pytest.mark.parametrize("line", RELEASED["choices"])
def test_a_flag_takes_the_choices_that_it_did(line, tmp_path, monkeypatch, capsys):
    """The command gets past its flags, as far as the input that is not there."""
    monkeypatch.chdir(tmp_path)
    assert command(*line.split()) == 2
    assert "absent" in capsys.readouterr().err


def test_the_version_is_shown(capsys):
    assert command("--version") == 0
    assert gkat.__version__ in capsys.readouterr().out


@pytest.mark.parametrize("kernel", RELEASED["kernels"])
def test_a_kernel_keeps_its_name(kernel):
    graph = nx.path_graph(12)
    nx.set_node_attributes(graph, {node: node % 2 for node in graph}, "y")
    options = {"shape": (3, 4)} if kernel == "grid" else None
    settings = {"channels": 4, "layers": 1, "passes": 1, "dropout": 0.0, "weight_decay": 0.0}
    model = gkat.fit(
        graph, kernel=kernel, kernel_options=options, epochs=1, settings=settings, progress=False
    )
    assert kernel in repr(model)


@pytest.mark.parametrize("record", RELEASED["json"], ids=lambda r: f"{r['command']} {r['in']}")
def test_json_keeps_its_keys(record, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(INPUTS / record["in"])
    found = printed_json(record["command"].split(), tmp_path, capsys)
    assert set(record["keys"].split()) - key_paths(found) == set()
