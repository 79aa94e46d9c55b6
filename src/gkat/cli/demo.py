import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from gkat.report.terminal import say

EPOCHS = 100


def demo(
    context: Context,
    out: Annotated[
        Path,
        Option(metavar="FOLDER", help="Where to write. Default: gkat-demo, or the next free name."),
    ] = Path("gkat-demo"),
) -> None:
    """Train and predict on generated tables of accounts and transfers."""
    from gkat.atomic import free_name, write_folder
    from gkat.data import demo as task

    folder = free_name(out.expanduser())
    write_folder(folder, task.files())
    say(task.STORY)
    say(f"The tables are in {folder}. The new_ ones are a second graph, without labels.")

    run, predictions = folder / "run", folder / "new_predictions.csv"
    tables = ["--nodes", folder / task.ACCOUNTS, "--edges", folder / task.TRANSFERS]
    _run(context, "train", *tables, "--target", task.TARGET, "--epochs", EPOCHS, "--out", run)
    tables = ["--nodes", folder / task.NEW_ACCOUNTS, "--edges", folder / task.NEW_TRANSFERS]
    _run(context, "predict", run, *tables, "--out", predictions)

    accuracy, majority = task.score(predictions, folder / task.NEW_ANSWERS)
    say()
    if (report := run / "report.html").exists():
        say(f"Open {report} in a browser to see how the model did.")
    say(f"On the unseen graph: accuracy {accuracy:.4f} (majority class {majority:.4f})")


def _run(context: Context, *words: object) -> None:
    """Print a command and run it. With --overwrite, it works a second time when pasted."""
    args = [*map(str, words), "--overwrite"]
    say()
    say(f"$ {shlex.join([*_program(), *args])}")
    if status := context.find_root().command.main(args, "gkat", standalone_mode=False):
        context.exit(status)  # Ctrl-C comes back as a status.


def _program() -> list[str]:
    """What starts this very program in the user's shell, where it may not be on the path."""
    script = sys.argv[0]
    if Path(script).stem != "gkat":
        return [sys.executable, "-m", "gkat"]
    return ["gkat" if shutil.which("gkat") == script else script]
