"""The flags that `train` and `tune` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from gkat.errors import InputError

if TYPE_CHECKING:
    from gkat.training.memory import Memory
    from gkat.training.problem import Choices

KERNEL_HELP = (
    "The graph kernel: random-walk, learned-walk, diffusion, regularized-laplacian, p-step, "
    "laplacian, adjacency, complete, shortest-path, tree or grid."
)

Out = Annotated[Path, Option(metavar="RUN", help="Folder for the model and its scores.")]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same run.")]
Epochs = Annotated[
    int | None, Option(metavar="N", help="The most epochs. Default: follows the data.")
]
ModelName = Annotated[
    str | None, Option(metavar="NAME", help="gkat (the default), paper or graphormer.")
]
KernelName = Annotated[str | None, Option(metavar="NAME", help=KERNEL_HELP)]
KernelOptions = Annotated[
    list[str] | None,
    Option(metavar="KEY=VALUE", help="A setting of the kernel, such as steps=5. Repeatable."),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Fix a setting, such as layers=4. Repeatable."),
]
Ensemble = Annotated[
    int, Option(metavar="N", help="Average N models, and write their spread beside predictions.")
]
Precision = Annotated[
    str, Option(metavar="NAME", help="fp32, or mixed precision for a GPU: bf16 or fp16.")
]


def read_choices(
    seed: int,
    epochs: int | None,
    model: str | None,
    kernel: str | None,
    kernel_options: list[str] | None,
    settings: list[str] | None,
    ensemble: int,
    precision: str,
    memory: "Memory",
) -> "Choices":
    from gkat.training.catalogue import parse_options
    from gkat.training.problem import Choices

    values: dict[str, object] = {}
    for text in settings or ():
        try:
            values |= parse_options([text])
        except InputError:
            raise InputError(f"--set takes KEY=VALUE, such as layers=4, not {text!r}.") from None
    options = parse_options(kernel_options or ())
    return Choices(seed, epochs, model, kernel, options, values, ensemble, memory, precision)
