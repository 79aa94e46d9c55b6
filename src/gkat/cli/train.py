from typing import Annotated

from typer import Option

from gkat.cli import training_options as flag
from gkat.cli.options import DataFlags, Device, with_data_flags


@with_data_flags
def train(
    data: DataFlags,
    out: flag.Out,
    seed: flag.Seed = 0,
    epochs: flag.Epochs = None,
    model: flag.ModelName = None,
    kernel: flag.KernelName = None,
    kernel_option: flag.KernelOptions = None,
    settings: flag.Settings = None,
    ensemble: flag.Ensemble = 1,
    device: Device = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in RUN.")] = False,
) -> None:
    """Train a model, score it and save it."""
    from gkat.data import read
    from gkat.report.saving import save_run
    from gkat.training.device import choose_device
    from gkat.training.display import Display
    from gkat.training.folder import check_destination
    from gkat.training.reading import Reading
    from gkat.training.run import train_run

    out, where = out.expanduser(), choose_device(device)
    check_destination(out, overwrite)
    choices = flag.read_choices(seed, epochs, model, kernel, kernel_option, settings, ensemble)
    reading = Reading(data.target or (), data.ignore or (), data.unknown_nodes or "error")
    display = Display(True)
    run = train_run(read(**data.given()), reading, choices, where, display)
    names = save_run(run, out, overwrite, display)
    display.line("Saved", f"{out}: {', '.join(names)}")
