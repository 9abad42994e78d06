"""Restoring a dataset's results alone. `dvc exp apply` would reset the rest of the project too."""

from typing import Annotated

from typer import Argument, echo

from flows.command import run_command
from flows.reprocess import OUT, Out
from tasks.versions import check_project, restore_version


def main(
    name: Annotated[str, Argument(help="As `dvc exp list --all-commits` shows it.")], out: Out = OUT
) -> None:
    """Put the results of a recorded version back."""
    check_project(out, with_remote=False)
    restore_version(name, out)
    echo(f"{out} is as it was in {name}.")


if __name__ == "__main__":
    run_command(main)
