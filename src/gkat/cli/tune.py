from typing import Annotated

from typer import Option

from gkat.cli.options import DataFlags, with_flags
from gkat.cli.training_options import Out, TrainingFlags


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
    from gkat import api

    options, budget = flags.options(), api.Budget(trials, time)
    api.train(data.read, options, budget, out, resume, overwrite, as_command=True)
