from typing import Annotated

from typer import Option

from gkat.cli import training_options as flag
from gkat.cli.options import DataFlags, Device, MemorySize, with_data_flags


@with_data_flags
def tune(
    data: DataFlags,
    out: flag.Out,
    time: Annotated[
        str | None, Option(metavar="DURATION", help="Search for this long, such as 10m or 2h.")
    ] = None,
    trials: Annotated[
        int | None, Option(metavar="N", help="The most trials. Default: 20, unless --time is set.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the search in RUN, if any.")] = False,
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
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the run and the search in RUN.")
    ] = False,
) -> None:
    """Search for better settings, and save the best model.

    Trials are compared on the validation rows. The test rows are scored once, at the end.
    """
    from gkat.io import read
    from gkat.report.saving import save_run
    from gkat.training.budget import Budget
    from gkat.training.device import choose_device
    from gkat.training.display import Display
    from gkat.training.journal import Journal
    from gkat.training.memory import Memory
    from gkat.training.reading import Reading
    from gkat.training.team import require_alone
    from gkat.training.tuning import tune_run

    require_alone()
    out, where, budget = out.expanduser(), choose_device(device), Budget(trials, time)
    journal = Journal(out, resume, overwrite)
    options = seed, epochs, model, kernel, kernel_option, settings, ensemble, precision
    choices = flag.read_choices(*options, Memory.of(memory, where))
    reading = Reading(data.target or (), data.ignore or (), data.unknown_nodes or "error")
    display = Display(True)
    run = tune_run(read(**data.given()), reading, choices, budget, journal, where, display)
    names = save_run(run, out, journal.replaces_run, display)
    display.line("Saved", f"{out}: {', '.join(names)}")
