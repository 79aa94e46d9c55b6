from pathlib import Path
from typing import Annotated, Any

from typer import Option

from gkat.cli import training_options as flag
from gkat.cli.options import DataFlags, Device, MemorySize, with_data_flags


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
    precision: flag.Precision = "fp32",
    memory: MemorySize = None,
    device: Device = None,
    resume: Annotated[
        bool, Option("--resume", help="Continue from the checkpoint in RUN, if any.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in RUN.")] = False,
) -> None:
    """Train a model, score it and save it.

    Under torchrun, the processes train it together.
    """
    from gkat.io import read
    from gkat.report.saving import save_run
    from gkat.training.checkpoint import Checkpoint
    from gkat.training.device import choose_device
    from gkat.training.display import Display
    from gkat.training.memory import Memory
    from gkat.training.reading import Reading
    from gkat.training.resumable import train_into
    from gkat.training.team import join, own_device

    def save(run: Any, folder: Path, replace: bool) -> None:
        display.line("Saved", f"{folder}: {', '.join(save_run(run, folder, replace, display))}")

    with join(where := choose_device(own_device(device))) as team:
        checkpoint = Checkpoint(out.expanduser(), resume, overwrite, team)
        options = seed, epochs, model, kernel, kernel_option, settings, ensemble, precision
        choices = flag.read_choices(*options, Memory.of(memory, where, team.neighbours))
        reading = Reading(data.target or (), data.ignore or (), data.unknown_nodes or "error")
        display = Display(team.leads)
        train_into(checkpoint, read(**data.given()), reading, choices, where, display, save)
