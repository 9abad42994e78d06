"""Restoring a dataset's results alone. `dvc exp apply` would reset the rest of the project too."""

from typing import Annotated

from typer import Argument, echo

from flows.command import run_command
from flows.reprocess import OUT, Out
from tasks.restoring import find_version, list_versions, restore_version
from tasks.versions import check_project

Version = Annotated[
    str | None,
    Argument(
        metavar="[VERSION]",
        help="A name; `latest`; or a day or month, such as 2025-05, for the last one by its end.",
    ),
]


def main(version: Version = None, out: Out = OUT) -> None:
    """Put the results of a recorded version back. With none, list the versions."""
    check_project(out, with_remote=False)
    if version is None:
        lines = [f"{name}  {message}" for name, message in list_versions().items()]
        echo("\n".join(lines) or "No version is recorded, here or in git's remote.")
        return
    restore_version(name := find_version(version), out)
    echo(f"{out} is as it was in {name}.")


if __name__ == "__main__":
    run_command(main)
