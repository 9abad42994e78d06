"""Versions of a dataset's results, kept as DVC experiments.

`dvc exp save` stashes the workspace and moves HEAD while it works, which no unattended run may
do under a user's hands. So the commit is built in an index of its own.
"""

import logging
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from dvc.exceptions import DvcException
from dvc.repo import Repo

from fuzzyseg.core.errors import InputError
from fuzzyseg.jobs.project.git import Git
from tasks.policy import retried_step

VERSIONS = "refs/exps/*/*/dataset-*"
PUSHED = "refs/fuzzyseg/pushed"
RECIPE = ("dvc.yaml", "flows", "tasks")

logger = logging.getLogger("fuzzyseg")
git = Git(Path())


def is_inside(path: str) -> bool:
    return "://" not in path and Path.cwd() in Path(path).resolve().parents


def check_project(out: str, with_remote: bool) -> None:
    """Refuse what cannot be versioned."""
    if not Path(".dvc").is_dir() or not git.succeeds("rev-parse", "--verify", "HEAD"):
        raise InputError("Versions need a DVC project with a commit. `fuzzyseg init` makes one.")
    if not is_inside(out):
        raise InputError(f"DVC cannot version {out}. Choose an --out inside the project.")
    with _repo() as repo:
        if with_remote and not repo.config["core"].get("remote"):
            raise InputError("There is no DVC remote. Add one: dvc remote add --default NAME URL")


@retried_step
def pull_data() -> None:
    """Bring in whatever the project's .dvc files name, unless that would delete new files."""
    with _repo() as repo:
        for pointer in _pointers(repo):
            repo.fetch(pointer)
            try:
                repo.checkout(pointer)
            except DvcException as error:
                logger.warning("The data of %s is left as it is. %s", pointer, error)


@retried_step
def record_version(out: str, params_file: str, message: str) -> str | None:
    """The new version's name, or None if the results are those of the last one."""
    pointer = Path(f"{Path(out).resolve().relative_to(Path.cwd())}.dvc")
    was_there = pointer.exists()
    try:
        with _repo() as repo:
            # The scenes, a mask or a model are versioned too if the user has added them to DVC.
            repo.commit(_pointers(repo), force=True, allow_missing=True, relink=False)
            repo.add(out, relink=False)
            files = [*RECIPE, params_file, *_pointers(repo)]
        last = [f"{ref}:./{pointer.as_posix()}" for ref in _versions()[-1:]]
        if last and git.succeeds("diff", "--quiet", *last, "--", str(pointer)):
            return None
        return _commit(files, message)
    finally:
        if not was_there:
            pointer.unlink(missing_ok=True)


@retried_step
def push_versions() -> None:
    """Send the data to DVC's remote and the commits to git's, for every version not yet sent."""
    sent = git("for-each-ref", "--format=%(refname:lstrip=-1)", PUSHED).split()
    remote = next(iter(sorted(git("remote").split(), key="origin".__ne__)), None)
    for ref in _versions():
        if (name := ref.rpartition("/")[2]) not in sent:
            with _repo() as repo:
                repo.push(revs=[git("rev-parse", ref)], workspace=False)
            if remote:
                git("push", remote, f"{ref}:{ref}")
            git("update-ref", f"{PUSHED}/{name}", ref)


def _repo() -> Repo:
    return Repo(config={"core": {"autostage": False}})


def _pointers(repo: Repo) -> list[str]:
    return [stage.relpath for stage in repo.index.stages if stage.is_data_source]


def _versions() -> list[str]:
    """Oldest first, whichever commit each was made on."""
    refs = git("for-each-ref", "--format=%(refname)", VERSIONS).split()
    return sorted(refs, key=lambda ref: ref.rpartition("/")[2])


def _commit(files: list[str], message: str) -> str:
    head, name = git("rev-parse", "HEAD"), f"dataset-{datetime.now(UTC):%Y%m%d-%H%M%S}"
    with TemporaryDirectory() as folder:
        aside = git.using(GIT_INDEX_FILE=f"{folder}/index").able_to_commit()
        aside("read-tree", head)
        aside("add", "--", *filter(is_inside, files), ":(exclude,glob)**/__pycache__/**")
        commit = aside("commit-tree", aside("write-tree"), "-p", head, "-m", message)
    git("update-ref", f"refs/exps/{head[:2]}/{head[2:]}/{name}", commit, "")
    logger.info("Recorded the version %s.", name)
    return name
