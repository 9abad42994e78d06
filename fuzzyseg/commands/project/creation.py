"""Making a user's own project out of this repository's."""

import logging
import shutil
import sys
from pathlib import Path

from fuzzyseg.commands.project.git import Git
from fuzzyseg.commands.project.setup import ProjectSetup, address_of
from fuzzyseg.commands.project.stock import (
    DVC_CONFIG,
    PIPELINE,
    SETTINGS,
    stock_files,
    template,
    with_lf,
)
from fuzzyseg.errors import InputError

logger = logging.getLogger("fuzzyseg")


def create_project(folder: Path, setup: ProjectSetup | None = None) -> None:
    """Copy the project's files and commit those alone. Nothing of the user's is changed."""
    require_git()
    folder, setup = folder.expanduser().resolve(), setup or ProjectSetup()
    files = setup.applied_to(stock_files(), folder)
    theirs = [name for name, content in files.items() if _is_in_the_way(folder / name, content)]
    for name in theirs:
        is_needed = name not in SETTINGS or (name == DVC_CONFIG and setup.dvc_remote)
        if is_needed or not (folder / name).is_file():
            raise InputError(
                f"{folder / name} cannot be written without replacing something of yours. "
                "Move that or choose another folder, or add --upgrade if this is a project."
            )
    for name in theirs:
        logger.warning("Kept your %s. The project's own is %s.", name, template() / name)
        del files[name]

    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    (folder / "data/scenes").mkdir(exist_ok=True)
    git = Git(folder)
    # DVC cannot work in a folder that the repository around it ignores.
    if not git.succeeds("rev-parse", "--git-dir") or git.succeeds("check-ignore", PIPELINE):
        git("init")
    record_python(git)
    commit_files(git, list(files), "Start a fuzzyseg project")
    if setup.git_remote and "origin" in git("remote").split():
        logger.warning(
            "Kept the remote that git already has, %s.", git("remote", "get-url", "origin")
        )
    elif setup.git_remote:
        git("remote", "add", "--", "origin", address_of(setup.git_remote))


def require_git() -> None:
    if not shutil.which("git"):
        raise InputError("A project needs git, which is not on the PATH. Install it.")


def record_python(git: Git) -> None:
    """For DVC's stages, when they are started outside this environment."""
    git("config", "fuzzyseg.python", sys.executable)


def commit_files(git: Git, names: list[str], message: str) -> None:
    git("add", "--force", "--", *names)
    if not git.succeeds("diff", "--cached", "--quiet", "--", *names):
        git.able_to_commit()("commit", "--message", message, "--", *names)


def _is_in_the_way(path: Path, content: bytes) -> bool:
    if path.exists() or path.is_symlink():
        return not path.is_file() or with_lf(path.read_bytes()) != with_lf(content)
    return any(parent.is_file() for parent in path.parents)
