"""Versions of a dataset's results, kept as DVC experiments.

`dvc exp save` stashes the workspace and moves HEAD while it works, which no unattended run may
do under a user's hands. So the commit is built in an index of its own. The results' .dvc file
is only in that commit, so a killed run cannot leave it in the workspace.
"""

import json
import logging
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from dvc.exceptions import DvcException
from dvc.output import Output
from dvc.repo import Repo, lock_repo
from dvc.utils.serialize import dumps_yaml

from fuzzyseg.pipeline import (
    METRICS,
    TOTALS,
    Git,
    InputError,
    fingerprint,
    folder_at,
    load_params,
    open_workspace,
)
from tasks.policy import retried_step

VERSIONS = "refs/exps/*/*/dataset-*"
SENT = "refs/fuzzyseg/sent"
RECIPE = (
    *("dvc.yaml", "dvc.lock", ".dvc/config", "fuzzyseg.json", METRICS.as_posix()),
    *("flows", "tasks"),
)
# In a scene's folder. Versions of 0.1.0 hold neither, and a run makes them again.
EXPENDABLE = ("run.json", "report.html")
# Only in a version: the project's own dvc.yaml would complain wherever the totals are absent.
METRICS_FILE = "versions/dvc.yaml"
SCRATCH = Path(".dvc/tmp/fuzzyseg")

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
    if not with_remote:
        return
    with _repo() as repo:
        if not repo.config["core"].get("remote"):
            raise InputError("There is no DVC remote. Add one: dvc remote add --default NAME URL")
        try:
            repo.cloud.get_remote_odb(command="--push")
        except DvcException as error:
            raise InputError(f"Cannot use the DVC remote: {error}") from error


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
def record_version(out: str, params_file: str, message: str) -> None:
    """Unless the results are those of the last version."""
    with _repo() as repo, lock_repo(repo):
        # The scenes, a mask or a model are versioned too if the user has added them to DVC.
        added = [each.fs_path for each in repo.index.outs if each.stage.is_data_source]
        repo.add([os.path.relpath(path) for path in added if Path(path).exists()], relink=False)
        results = _output(repo, folder := _relative(out))
        results.add(relink=False)
        refs = [*_versions().values()]
        last = _outputs(repo, refs[-1]).get(folder) if refs else None
        if last is None or last.hash_info != results.hash_info:
            made = {METRICS_FILE: json.dumps({"metrics": [f"../{folder}/{TOTALS}"]})}
            if not Path(f"{folder}.dvc").exists():
                pointer = {"outs": [results.dumpd() | {"path": Path(folder).name}]}
                made[f"{folder}.dvc"] = dumps_yaml(pointer)
            _commit([*RECIPE, params_file, *_pointers(repo)], made, message)


def list_versions() -> dict[str, str]:
    """Each one's description by its name, oldest first, with those in git's remote."""
    _fetch_versions()
    lines = git("for-each-ref", "--format=%(refname:lstrip=-1) %(subject)", VERSIONS).splitlines()
    return dict(line.partition(" ")[::2] for line in sorted(lines))


def find_version(wanted: str) -> str:
    """From a name, `latest`, or a day, month or year, which means the last one by its end."""
    if wanted in _versions() or wanted in (names := list_versions()):
        return wanted
    found = list(names) if wanted == "latest" else []
    with suppress(InputError):
        _, last_day = load_params(overrides={"input.dates": wanted}).input.period
        found = [name for name in names if name <= f"dataset-{last_day:%Y%m%d}-235959"]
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
    ref = _versions()[name]
    pointer = f"{_relative(out)}.dvc"
    try:
        with open_workspace(folder_at(out)), _repo(_spare_remote(ref)) as repo, lock_repo(repo):
            _check_is_recorded(_output(repo, _relative(out)))
            if (recorded := _outputs(repo, ref).get(_relative(out))) is None:
                raise DvcException("The version holds another folder. Name that with --out.")
            _fetch(repo, recorded)
            recorded.checkout(force=True)
    except DvcException as error:
        raise InputError(f"Cannot restore {out} to {name}. {error}") from error
    if Path(pointer).exists():
        Path(pointer).write_text(git("show", f"{ref}:./{pointer}") + "\n")


@retried_step
def push_versions() -> None:
    """Send the data to DVC's remote and the commits to git's, for every version not yet there."""
    if not (remote := _git_remote()):
        logger.warning("Teammates cannot see the versions until you run: git remote add origin URL")
    elif not git("ls-remote", "--heads", remote) and git.succeeds("symbolic-ref", "HEAD"):
        # A clone of a repository without a branch is empty, and so has no flows.restore.
        git("push", "--set-upstream", remote, "HEAD")
    with _repo() as repo, lock_repo(repo):
        storage = repo.config["remote"][repo.config["core"]["remote"]]
        places = storage["url"], storage.get("endpointurl"), remote and git("remote", "-v")
        # The marks are per destination, so a new or changed remote gets every version.
        marks = f"{SENT}/{fingerprint(*places)}"
        sent = git("for-each-ref", "--format=%(refname:lstrip=-1)", marks).split()
        for name, ref in _versions().items():
            if name in sent:
                continue
            # What `dvc repro` made can be made again, so a version is whole without it.
            _send(repo, _outputs(repo, ref, of_stages=True))
            if lost := _send(repo, _outputs(repo, ref)):
                logger.warning(
                    "%s is not pushed: its %s is in neither DVC's cache nor the remote. "
                    "`dvc exp remove %s` forgets the version.",
                    *(name, lost[0], name),
                )
                continue
            if remote:
                git("push", remote, f"{ref}:{ref}")
            git("update-ref", f"{marks}/{name}", ref)


def _repo(remote: Mapping[str, Any] | None = None) -> Repo:
    """It neither stages files in git nor asks the user to. `remote` becomes its default one."""
    config: dict[str, Any] = {"core": {"autostage": False}}
    if remote:
        config = {"core": config["core"] | {"remote": "recorded"}, "remote": {"recorded": remote}}
    repo = Repo(config=config)
    repo.scm_context.quiet = True
    return repo


def _spare_remote(ref: str) -> Mapping[str, Any] | None:
    """The DVC remote that a version was recorded with, for a clone that was committed without."""
    with _repo() as repo:
        if repo.config["core"].get("remote"):
            return None
        with repo.switch(git("rev-parse", ref)):
            return repo.config["remote"].get(repo.config["core"].get("remote"))


def _fetch_versions() -> None:
    """A clone comes without them. The team's other experiments stay in the remote."""
    if not (remote := _git_remote()):
        return
    try:
        refs = git("ls-remote", remote, VERSIONS).split()[1::2]
        # A pattern to fetch may have only one star, so there is one for each commit with versions.
        if patterns := {f"{ref.rpartition('/')[0]}/dataset-*" for ref in refs}:
            git("fetch", remote, *(f"{pattern}:{pattern}" for pattern in patterns))
    except OSError as error:
        logger.warning("Only this clone's versions are known. %s", error)


def _git_remote() -> str | None:
    return next(iter(sorted(git("remote").split(), key="origin".__ne__)), None)


def _relative(out: str) -> str:
    return Path(out).resolve().relative_to(Path.cwd()).as_posix()


def _pointers(repo: Repo) -> list[str]:
    return [stage.relpath for stage in repo.index.stages if stage.is_data_source]


def _versions() -> dict[str, str]:
    """Their refs by name, oldest first, whichever commit each was made on."""
    refs = git("for-each-ref", "--format=%(refname)", VERSIONS).split()
    return dict(sorted((ref.rpartition("/")[2], ref) for ref in refs))


def _output(repo: Repo, path: str) -> Output:
    """A file or folder as DVC would track it. Its .dvc file is never written."""
    return repo.stage.create(True, validate=False, fname="unwritten.dvc", outs=[path]).outs[0]


def _outputs(repo: Repo, ref: str, of_stages: bool = False) -> dict[str, Output]:
    """What a version's .dvc files name, or else what its stages made, by path.

    Given a revision, DVC's own push and fetch use the remote that was committed with it. These
    copies use the workspace's.
    """
    with repo.switch(git("rev-parse", ref)):
        recorded = {
            "/".join(each.index_key[1]): each
            for each in repo.index.outs
            if each.use_cache and each.hash_info and each.can_push
            if not each.stage.is_repo_import and each.stage.is_data_source != of_stages
        }
    copies = {path: _output(repo, path) for path in recorded}
    for path, copy in copies.items():
        for field in ("hash_info", "hash_name", "remote"):
            setattr(copy, field, getattr(recorded[path], field))
    return copies


def _send(repo: Repo, outputs: Mapping[str, Output]) -> list[str]:
    """Return the paths that are still not whole in the remote."""
    lost = []
    for path, output in outputs.items():
        objects = _objects(output)
        if repo.cloud.push(objects, remote=output.remote).failed:
            raise ConnectionError(f"The DVC remote did not take all of {path}.")
        status = repo.cloud.status(objects, remote=output.remote)
        if not objects or status.missing or status.new:
            lost.append(path)
    return lost


def _fetch(repo: Repo, output: Output) -> None:
    """DVC would otherwise delete the present files before it found that it lacks the new ones."""

    def is_whole() -> bool:
        objects = _objects(output)
        return bool(objects) and all(output.cache.exists(each.value) for each in objects)

    if not is_whole() and repo.config["core"].get("remote"):
        repo.cloud.pull(_objects(output), remote=output.remote)
    if not is_whole():
        raise DvcException("Its data is in neither DVC's cache nor the default remote.")


def _objects(output: Output) -> set:
    """The hashes of its files. There are none if even the folder's listing is lost."""
    return set().union(*output.get_used_objs(force=True).values())


def _check_is_recorded(results: Output) -> None:
    for path, _, hash_info in results.add(no_commit=True) or ():
        is_expendable = len(path) == 2 and path[1] in EXPENDABLE
        if not is_expendable and not results.cache.exists(hash_info.value):
            raise DvcException(f"No version holds {'/'.join(path)} as it is now. Move it away.")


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
