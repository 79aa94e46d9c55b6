from pathlib import Path
from typing import Annotated

from typer import Option

from gkat.cli.options import DataFlags, Device, with_data_flags
from gkat.training.console import say

KERNEL_HELP = (
    "The graph kernel: random-walk, learned-walk, diffusion, regularized-laplacian, p-step, "
    "laplacian, adjacency, complete, shortest-path, tree or grid."
)


@with_data_flags
def train(
    data: DataFlags,
    out: Annotated[Path, Option(metavar="RUN", help="Folder for the model and its scores.")],
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same run.")] = 0,
    epochs: Annotated[
        int | None, Option(metavar="N", help="The most epochs. Default: follows the data.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="gkat (the default), paper or graphormer.")
    ] = None,
    kernel: Annotated[str | None, Option(metavar="NAME", help=KERNEL_HELP)] = None,
    kernel_option: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="A setting of the kernel, such as steps=5. Repeatable."),
    ] = None,
    device: Device = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in RUN.")] = False,
) -> None:
    """Train a model, score it and save it."""
    from gkat.data import read
    from gkat.training.catalogue import parse_options
    from gkat.training.device import choose_device
    from gkat.training.display import Display
    from gkat.training.folder import FILES, check_destination, save_run
    from gkat.training.reading import Reading
    from gkat.training.run import train_run

    out, where = out.expanduser(), choose_device(device)
    check_destination(out, overwrite)
    options = parse_options(kernel_option or ())
    dataset = read(**data.given())
    reading = Reading(data.target or (), data.ignore or (), data.unknown_nodes or "error")
    run = train_run(
        dataset,
        reading,
        seed=seed,
        epochs=epochs,
        device=where,
        display=Display(True),
        model=model,
        kernel=kernel,
        kernel_options=options,
    )
    save_run(run, out, overwrite)
    say(f"Saved   {out}: {', '.join(FILES)}")
