"""The command line. Commands import the library when they run, so that `--help` is instant."""

import sys
from typing import Annotated

import typer

from gkat import __version__
from gkat.cli.demo import demo
from gkat.cli.exhaustion import is_shortage, shortage
from gkat.cli.inference import embed, evaluate, explain, predict
from gkat.cli.inspect import inspect
from gkat.cli.streams import OutputLost, guarded_streams
from gkat.cli.training import train, tune
from gkat.errors import InputError
from gkat.report.terminal import answer, compile_notice, say
from gkat.ulimit import memory_limit

app = typer.Typer(
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (inspect, train, tune, predict, evaluate, explain, embed, demo):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        answer(f"gkat {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Learn from graphs with Graph Kernel Attention Transformers."""


def main(args: list[str] | None = None) -> None:
    def run() -> None:
        with compile_notice():
            app(args, prog_name="gkat")

    with guarded_streams():
        try:
            if args is None and memory_limit():  # A caller's process is not ours to fork.
                from gkat.cli.supervisor import supervise

                supervise(run)
            else:
                run()
        except Exception as error:
            cause = shortage() if is_shortage(error) else error
            if not isinstance(cause, InputError | OutputLost):
                raise
            for line in f"Error: {cause}".split("\n"):
                say(line, sys.stderr)
            sys.exit(2)
