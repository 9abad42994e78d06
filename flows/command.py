"""Running a function of this package as a command."""

import signal
from collections.abc import Callable
from typing import Annotated

import typer

from fuzzyseg.pipeline import as_command, check_release

PARAMS = "params.yaml"
ParamsFile = Annotated[str, typer.Option("--params", metavar="FILE", help="The parameters.")]


def run_command(command: Callable[..., None]) -> None:
    """Errors end it as they end `fuzzyseg` itself."""
    # Stopped outright, the process would leave its run marked as running.
    for stop in {"SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
        if signal.getsignal(signal.Signals[stop]) is signal.SIG_DFL:
            signal.signal(signal.Signals[stop], signal.default_int_handler)
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command()(command)
    with as_command():
        check_release()
        app()
