"""The command line. Commands import the library when called, so that `--help` answers at once."""

import logging
import sys
from typing import Annotated

import typer

from fuzzyseg.cli import change, check, compare, evaluate, init, label, params, reprocess, run
from fuzzyseg.process import as_command

COMMANDS = (
    run.run,
    label.label,
    check.check,
    evaluate.evaluate,
    compare.compare,
    change.change,
    reprocess.reprocess,
    init.init,
    params.params,
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in COMMANDS:
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"fuzzyseg {version('fuzzyseg')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    """Class maps from noisy images and huge mosaics, by spatial fuzzy clustering."""


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a progress bar replaces the stream while it shows.
        print(record.getMessage(), file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    """Exit with 2 on bad input, 1 when the machine fails the run, and 130 on Ctrl-C."""
    if arguments is None:
        # rasterio would spend a tenth of our start-up importing it, and no command uses it.
        sys.modules.setdefault("boto3", None)  # type: ignore[arg-type]
    logger = logging.getLogger("fuzzyseg")
    logger.handlers = [_Messages()]
    logger.setLevel(logging.INFO)
    with as_command():
        app(arguments, prog_name="fuzzyseg")
