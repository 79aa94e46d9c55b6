"""Write reference.md from the commands' help and the public docstrings: `make docs`."""

import inspect
import re
from pathlib import Path

import typer

import gkat
from gkat.cli import app

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """# Reference

`make docs` generates this page from the commands' help and the docstrings. `help()` gives each
docstring in full."""
KEYWORDS = """## Python

The data flags are keywords of `gkat.read`, and the training flags are keywords of `gkat.fit` and
`gkat.tune`: `--edge-source buyer` is `edge_source="buyer"`. A repeated flag is a list. `--input` is
`inputs`, and `--set` and `--kernel-option` are the dicts `settings` and `kernel_options`."""

# Every name in `gkat.__all__` needs a place here. A module brings all that it exports.
ORDER = [
    "read",
    "fit",
    "tune",
    "load",
    "Model",
    "Service",
    "InputError",
    "Graph",
    "attention",
    "nn",
    "kernels",
    "plot_kernels",
    "masks",
    "features",
    "Graphot",
    "synthetic",
]
MEMBERS = {
    "Model": [
        *("predict", "evaluate", "serve", "effects", "comparable", "explain", "embed"),
        *("save", "metrics", "settings"),
    ],
    "Service": ["predict", "add", "refresh"],
    "GKATConv": ["forward", "attention_weights"],
    "PairAttention": ["forward", "walk_values"],
    "GKAT": ["fit_scales", "embed"],
    "LearnedWalk": ["step_weights"],
    "Mask": ["matmul", "rows", "to_dense"],
    "Graphot": ["query"],
}
# The rest get their first paragraph: the flags or the other pages explain their arguments.
IN_FULL = [
    "Graph",
    "attention",
    "GKATConv",
    "PairAttention",
    "Favor",
    "FactoredMask",
    "SparseMask",
    "OperatorMask",
    "RandomWalk",
    "LearnedWalk",
    "Diffusion",
    "ShortestPath",
    "Grid",
    "Tree",
]


def commands():
    """The data flags once, then each command. A flag that was explained above is only named."""
    group = typer.main.get_command(app)
    flags = {name: flags_of(command) for name, command in group.commands.items()}
    shared = [flag for flag in flags["inspect"] if flag in flags["predict"]]
    yield "## Data flags\n\nEvery command but `demo` takes these."
    yield bullets(shared)
    yield "## Commands"
    seen = set(shared)
    for name, command in group.commands.items():
        yield f"### gkat {name}\n\n{first_paragraph(command.help)}"
        if new := [flag for flag in flags[name] if flag not in seen]:
            yield bullets(new)
        if old := [flag[0].split()[0] for flag in flags[name] if flag in seen - set(shared)]:
            yield "It also takes " + ", ".join(f"`{flag}`" for flag in old) + "."
        seen.update(new)


def flags_of(command):
    context = command.context_class(command)
    flags = []
    for parameter in command.params:
        usage, text = parameter.get_help_record(context)
        # Releases of typer differ in how they write an argument's type and a list of choices.
        usage = re.sub(r"[][<>{}]", "", usage.removesuffix(" <path>"))
        text = re.sub(r"  \[.*\]$", "", text) + (" Required." if parameter.required else "")
        flags.append((usage, text))
    return flags


def bullets(pairs):
    return "\n".join(f"- `{name}`: {text}" for name, text in pairs)


def first_paragraph(text):
    return " ".join(text.split("\n\n")[0].split())


def python():
    yield KEYWORDS
    for name in sorted(gkat.__all__, key=ORDER.index):
        item = getattr(gkat, name)
        yield f"### gkat.{name}"
        if not inspect.ismodule(item):
            yield from entry(name, item)
            continue
        for export in item.__all__:
            if callable(getattr(item, export)):
                yield from entry(export, getattr(item, export))


def entry(name, item):
    doc = inspect.getdoc(item)
    if name in IN_FULL:
        text, _, arguments = re.split(r"\n\n(?:Attributes|Returns):", doc)[0].partition(
            "\n\nArgs:\n"
        )
        pairs = [line.split(": ", 1) for line in re.sub(r"\n {5,}", " ", arguments).splitlines()]
        yield f"**`{name}{signature(item)}`**: {text}"
        yield bullets((argument.strip(), meaning) for argument, meaning in pairs)
    else:
        yield f"**`{name}{signature(item)}`**: {first_paragraph(doc)}"
    for member in MEMBERS.get(name, []):
        yield from entry(f"{name}.{member}", getattr(item, member))


def signature(item):
    """Without annotations, and empty for a property or a class that users do not construct."""
    if isinstance(item, property) or item in (gkat.Model, gkat.InputError, gkat.masks.Mask):
        return ""
    full = inspect.signature(item)
    public = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in full.parameters.items()
        if name not in ("self", "args", "kwargs") and not name.startswith("_")
    ]
    return str(inspect.Signature(public))


def page():
    return "\n\n".join([INTRODUCTION, *commands(), *python()]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
