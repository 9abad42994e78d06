"""Recording and pushing versions of a dataset's results, as DVC experiments.

`dvc exp save` stashes the workspace and moves HEAD while it works, which no unattended run may
do under a user's hands. So the commit is built in an index of its own. The results' .dvc file
is only in that commit, so a killed run cannot leave it in the workspace.
"""

import json
import logging
import os
import shutil
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from dvc.exceptions import DvcException
from dvc.output import Output
from dvc.repo import Repo, lock_repo
from dvc.utils.serialize import dumps_yaml

from fuzzyseg.pipeline import (
    METRICS,
    TOTALS,
    InputError,
    fingerprint,
)
from tasks.policy import retried_step
from tasks.repository import (
    git,
    git_remote,
    objects_of,
    open_repo,
    output_at,
    outputs_of,
    relative,
    version_refs,
)

SENT = "refs/fuzzyseg/sent"
RECIPE = (
    *("dvc.yaml", "dvc.lock", ".dvc/config", "fuzzyseg.json", METRICS.as_posix()),
    *("flows", "tasks"),
)
# Only in a version: the project's own dvc.yaml would complain wherever the totals are absent.
METRICS_FILE = "versions/dvc.yaml"
SCRATCH = Path(".dvc/tmp/fuzzyseg")

logger = logging.getLogger("fuzzyseg")


def is_inside(path: str) -> bool:
    return "://" not in path and Path.cwd() in Path(path).resolve().parents


def check_project(out: str, with_remote: bool) -> None:
    """Refuse what cannot be versioned."""
    if not Path(".dvc").is_dir() or not git.succeeds("rev-parse", "--verify", "HEAD"):
        raise InputError("Versions need a DVC project with a commit. `fuzzyseg init` makes one.")
    if not is_inside(out):
        raise InputError(f"DVC cannot version {out}. Choose an --out inside the project.")
    if not with_remote:
        return
    with open_repo() as repo:
        if not repo.config["core"].get("remote"):
            raise InputError("There is no DVC remote. Add one: dvc remote add --default NAME URL")
        try:
            repo.cloud.get_remote_odb(command="--push")
        except DvcException as error:
            raise InputError(f"Cannot use the DVC remote: {error}") from error


@retried_step
def pull_data() -> None:
    """Bring in whatever the project's .dvc files name, unless that would delete new files."""
    with open_repo() as repo:
        for pointer in _pointers(repo):
            repo.fetch(pointer)
            try:
                repo.checkout(pointer)
            except DvcException as error:
                logger.warning("The data of %s is left as it is. %s", pointer, error)


@retried_step
def record_version(out: str, params_file: str, message: str) -> None:
    """Unless the results are those of the last version."""
    with open_repo() as repo, lock_repo(repo):
        # The scenes, a mask or a model are versioned too if the user has added them to DVC.
        added = [each.fs_path for each in repo.index.outs if each.stage.is_data_source]
        repo.add([os.path.relpath(path) for path in added if Path(path).exists()], relink=False)
        results = output_at(repo, folder := relative(out))
        results.add(relink=False)
        refs = [*version_refs().values()]
        last = outputs_of(repo, refs[-1]).get(folder) if refs else None
        if last is None or last.hash_info != results.hash_info:
            made = {METRICS_FILE: json.dumps({"metrics": [f"../{folder}/{TOTALS}"]})}
            if not METRICS.exists():  # `dvc metrics diff` would complain of it.
                made[METRICS.as_posix()] = "{}\n"
            if not Path(f"{folder}.dvc").exists():
                pointer = {"outs": [results.dumpd() | {"path": Path(folder).name}]}
                made[f"{folder}.dvc"] = dumps_yaml(pointer)
            _commit([*RECIPE, params_file, *_pointers(repo)], made, message)


@retried_step
def push_versions() -> None:
    """Send the data to DVC's remote and the commits to git's, for every version not yet there."""
    if not (remote := git_remote()):
        logger.warning("Teammates cannot see the versions until you run: git remote add origin URL")
    elif not git("ls-remote", "--heads", remote) and git.succeeds("symbolic-ref", "HEAD"):
        # A clone of a repository without a branch is empty, and so has no flows.restore.
        git("push", "--set-upstream", remote, "HEAD")
    with open_repo() as repo, lock_repo(repo):
        storage = repo.config["remote"][repo.config["core"]["remote"]]
        places = storage["url"], storage.get("endpointurl"), remote and git("remote", "-v")
        # The marks are per destination, so a new or changed remote gets every version.
        marks = f"{SENT}/{fingerprint(*places)}"
        sent = git("for-each-ref", "--format=%(refname:lstrip=-1)", marks).split()
        for name, ref in version_refs().items():
            if name in sent:
                continue
            # What `dvc repro` made can be made again, so a version is whole without it.
            _send(repo, outputs_of(repo, ref, of_stages=True))
            if lost := _send(repo, outputs_of(repo, ref)):
                logger.warning(
                    "%s is not pushed: its %s is in neither DVC's cache nor the remote. "
                    "`dvc exp remove %s` forgets the version.",
                    *(name, lost[0], name),
                )
                continue
            if remote:
                git("push", remote, f"{ref}:{ref}")
            git("update-ref", f"{marks}/{name}", ref)


def _pointers(repo: Repo) -> list[str]:
    return [stage.relpath for stage in repo.index.stages if stage.is_data_source]


def _send(repo: Repo, outputs: Mapping[str, Output]) -> list[str]:
    """Return the paths that are still not whole in the remote."""
    lost = []
    for path, output in outputs.items():
        objects = objects_of(output)
        if repo.cloud.push(objects, remote=output.remote).failed:
            raise ConnectionError(f"The DVC remote did not take all of {path}.")
        status = repo.cloud.status(objects, remote=output.remote)
        if not objects or status.missing or status.new:
            lost.append(path)
    return lost


def _commit(files: list[str], made: Mapping[str, str], message: str) -> None:
    """A commit of the workspace's `files`, and of the texts in `made`. DVC's lock must be held."""
    head, name = git("rev-parse", "HEAD"), f"dataset-{datetime.now(UTC):%Y%m%d-%H%M%S}"
    present = [file for file in files if is_inside(file) and Path(file).exists()]
    shutil.rmtree(SCRATCH, ignore_errors=True)
    SCRATCH.mkdir(parents=True)
    aside = git.using(GIT_INDEX_FILE=str(SCRATCH.resolve() / "index")).able_to_commit()
    aside("read-tree", head)
    aside("add", "--", *present, ":(exclude,glob)**/__pycache__/**")
    prefix = git("rev-parse", "--show-prefix")
    for path, text in made.items():
        (SCRATCH / "blob").write_bytes(text.encode())
        blob = git("hash-object", "-w", str(SCRATCH / "blob"))
        aside("update-index", "--add", "--cacheinfo", f"100644,{blob},{prefix}{path}")
    commit = aside("commit-tree", aside("write-tree"), "-p", head, "-m", message)
    git("update-ref", f"refs/exps/{head[:2]}/{head[2:]}/{name}", commit, "")
    shutil.rmtree(SCRATCH)
    logger.info("Recorded the version %s.", name)
