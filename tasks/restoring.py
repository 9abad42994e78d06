"""Finding a recorded version, here or in the remotes, and putting its results back."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from dvc.exceptions import DvcException
from dvc.output import Output
from dvc.repo import Repo, lock_repo

from fuzzyseg.pipeline import (
    InputError,
    folder_at,
    load_params,
    open_workspace,
)
from tasks.repository import (
    VERSIONS,
    git,
    git_remote,
    objects_of,
    open_repo,
    output_at,
    outputs_of,
    relative,
    version_refs,
)

# In a scene's folder. Versions of 0.1.0 hold neither, and a run makes them again.
EXPENDABLE = ("run.json", "report.html")

logger = logging.getLogger("fuzzyseg")


def list_versions() -> dict[str, str]:
    """Each one's description by its name, oldest first, with those in git's remote."""
    _fetch_versions()
    lines = git("for-each-ref", "--format=%(refname:lstrip=-1) %(subject)", VERSIONS).splitlines()
    return dict(line.partition(" ")[::2] for line in sorted(lines))


def find_version(wanted: str) -> str:
    """From a name, `latest`, or a day, month or year, which means the last one by its end."""
    if wanted in version_refs() or wanted in (names := list_versions()):
        return wanted
    found = list(names) if wanted == "latest" else []
    with suppress(InputError):
        _, last_day = load_params(overrides={"input.dates": wanted}).input.period
        found = [name for name in names if name <= f"dataset-{last_day:%Y%m%d}-235959"]
        # A search that reaches into the past records its first versions long after their dates.
        found = found or [name for name in names if f"; up to {wanted}" in names[name]]
    if not found:
        first = f"The first is {next(iter(names))}, and" if names else "Once some are pushed,"
        raise InputError(
            f"There is no version {wanted}. {first} `python -m flows.restore` lists them."
        )
    return found[-1]


def restore_version(name: str, out: str) -> None:
    """Put a version's results in `out`, unless that would lose a file that no version holds.

    What DVC's cache lacks of them comes from its remote.
    """
    ref = version_refs()[name]
    pointer = f"{relative(out)}.dvc"
    try:
        with open_workspace(folder_at(out)), open_repo(_spare_remote(ref)) as repo, lock_repo(repo):
            _check_is_recorded(output_at(repo, relative(out)))
            if (recorded := outputs_of(repo, ref).get(relative(out))) is None:
                raise DvcException("The version holds another folder. Name that with --out.")
            _fetch(repo, recorded)
            recorded.checkout(force=True)
    except DvcException as error:
        raise InputError(f"Cannot restore {out} to {name}. {error}") from error
    if Path(pointer).exists():
        Path(pointer).write_text(git("show", f"{ref}:./{pointer}") + "\n")


def _fetch_versions() -> None:
    """A clone comes without them. The team's other experiments stay in the remote."""
    if not (remote := git_remote()):
        return
    try:
        refs = git("ls-remote", remote, VERSIONS).split()[1::2]
        # A pattern to fetch may have only one star, so there is one for each commit with versions.
        if patterns := {f"{ref.rpartition('/')[0]}/dataset-*" for ref in refs}:
            git("fetch", remote, *(f"{pattern}:{pattern}" for pattern in patterns))
    except OSError as error:
        logger.warning("Only this clone's versions are known. %s", error)


def _spare_remote(ref: str) -> Mapping[str, Any] | None:
    """The DVC remote that a version was recorded with, for a clone that was committed without."""
    with open_repo() as repo:
        if repo.config["core"].get("remote"):
            return None
        with repo.switch(git("rev-parse", ref)):
            return repo.config["remote"].get(repo.config["core"].get("remote"))


def _fetch(repo: Repo, output: Output) -> None:
    """DVC would otherwise delete the present files before it found that it lacks the new ones."""

    def is_whole() -> bool:
        objects = objects_of(output)
        return bool(objects) and all(output.cache.exists(each.value) for each in objects)

    if not is_whole() and repo.config["core"].get("remote"):
        repo.cloud.pull(objects_of(output), remote=output.remote)
    if not is_whole():
        raise DvcException("Its data is in neither DVC's cache nor the default remote.")


def _check_is_recorded(results: Output) -> None:
    for path, _, hash_info in results.add(no_commit=True) or ():
        is_expendable = len(path) == 2 and path[1] in EXPENDABLE
        if not is_expendable and not results.cache.exists(hash_info.value):
            raise DvcException(f"No version holds {'/'.join(path)} as it is now. Move it away.")
