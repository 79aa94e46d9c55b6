from typing import Annotated

from typer import Option

from gkat.cli.options import DataFlags, with_flags
from gkat.cli.training_options import Out, TrainingFlags


@with_flags
def train(
    data: DataFlags,
    out: Out,
    flags: TrainingFlags,
    resume: Annotated[
        bool, Option("--resume", help="Continue from the checkpoint in RUN, if any.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in RUN.")] = False,
) -> None:
    """Train a model, score it and save it.

    Under torchrun, the processes train it together.
    """
    from gkat import api

    api.train(data.read, flags.options(), None, out, resume, overwrite, as_command=True)
