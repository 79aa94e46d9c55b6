"""The commands `train` and `tune`, and the flags that they share."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from gkat.cli.options import DataFlags, Device, MemorySize, Raw, Threshold, with_flags
from gkat.errors import InputError

if TYPE_CHECKING:
    from gkat.runs.options import Options

KERNEL_HELP = (
    "The graph kernel: random-walk, learned-walk, multi-scale, diffusion, "
    "regularized-laplacian, p-step, laplacian, adjacency, complete, shortest-path, tree or grid."
)

Out = Annotated[Path, Option(metavar="RUN", help="Folder for the model and its scores.")]


@dataclass(frozen=True)
class TrainingFlags:
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same run.")] = 0
    epochs: Annotated[
        int | None, Option(metavar="N", help="The most epochs. Default: follows the data.")
    ] = None
    model: Annotated[
        str | None,
        Option(metavar="NAME", help="auto (the default), gkat, trees, paper or graphormer."),
    ] = None
    kernel: Annotated[str | None, Option(metavar="NAME", help=KERNEL_HELP)] = None
    kernel_options: Annotated[
        list[str] | None,
        Option(
            "--kernel-option",
            metavar="KEY=VALUE",
            help="An argument of the kernel, such as steps=5. Repeatable.",
        ),
    ] = None
    settings: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="KEY=VALUE", help="Fix a hyperparameter, such as layers=4. Repeatable."
        ),
    ] = None
    ensemble: Annotated[
        int,
        Option(metavar="N", help="Average N models, and write their spread beside predictions."),
    ] = 1
    threshold: Threshold = None
    precision: Annotated[
        str, Option(metavar="NAME", help="fp32, or mixed precision for a GPU: bf16 or fp16.")
    ] = "fp32"
    memory: MemorySize = None
    device: Device = None
    raw: Raw = False

    def options(self, **more: Any) -> "Options":
        from gkat.runs.options import Options

        parsed: dict[str, Any] = {
            "settings": assigned(self.settings or (), "--set", "layers=4"),
            "kernel_options": assigned(self.kernel_options or (), "--kernel-option", "steps=5"),
        }
        return Options(**vars(self) | parsed | more)


@with_flags
def train(
    data: DataFlags,
    out: Out,
    flags: TrainingFlags,
    folds: Annotated[
        int | None, Option(metavar="K", help="Also cross-validate, with K more trainings.")
    ] = None,
    init: Annotated[
        Path | None, Option(metavar="RUN", help="Start from the network of this run.")
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Continue from the checkpoint in RUN, if any.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in RUN.")] = False,
) -> None:
    """Train a model, score it and save it.

    Under torchrun, the processes train it together.
    """
    from gkat.api import training

    options = flags.options(folds=folds, init=init)
    training.train(data.read, options, None, out, resume, overwrite, as_command=True)


@with_flags
def tune(
    data: DataFlags,
    out: Out,
    flags: TrainingFlags,
    time: Annotated[
        str | None, Option(metavar="DURATION", help="Search for this long, such as 10m or 2h.")
    ] = None,
    trials: Annotated[
        int | None, Option(metavar="N", help="The most trials. Default: 20, unless --time is set.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the search in RUN, if any.")] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the run and the search in RUN.")
    ] = False,
) -> None:
    """Search for better hyperparameters, and save the best model.

    Trials are compared on the validation rows. The test rows are scored once, at the end.
    """
    from gkat.api import training
    from gkat.runs.trials import Budget

    options, budget = flags.options(), Budget(trials, time)
    training.train(data.read, options, budget, out, resume, overwrite, as_command=True)


def assigned(texts: Iterable[str], flag: str, example: str) -> dict[str, Any]:
    """`KEY=VALUE` texts, whose values are numbers, lists of them, none, true, false or words."""
    values = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals and value):
            raise InputError(f"{flag} takes KEY=VALUE, such as {example}, not {text!r}.")
        try:
            values[key] = ast.literal_eval(value.capitalize())
        except (ValueError, SyntaxError):
            values[key] = value
    return values
