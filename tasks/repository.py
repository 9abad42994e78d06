"""The project's git and DVC repositories, as recording and restoring versions both need them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dvc.output import Output
from dvc.repo import Repo

from fuzzyseg.pipeline import (
    Git,
)

VERSIONS = "refs/exps/*/*/dataset-*"

git = Git(Path())


def open_repo(remote: Mapping[str, Any] | None = None) -> Repo:
    """It neither stages files in git nor asks the user to. `remote` becomes its default one."""
    config: dict[str, Any] = {"core": {"autostage": False}}
    if remote:
        config = {"core": config["core"] | {"remote": "recorded"}, "remote": {"recorded": remote}}
    repo = Repo(config=config)
    repo.scm_context.quiet = True
    return repo


def git_remote() -> str | None:
    return next(iter(sorted(git("remote").split(), key="origin".__ne__)), None)


def relative(out: str) -> str:
    return Path(out).resolve().relative_to(Path.cwd()).as_posix()


def version_refs() -> dict[str, str]:
    """Their refs by name, oldest first, whichever commit each was made on."""
    refs = git("for-each-ref", "--format=%(refname)", VERSIONS).split()
    return dict(sorted((ref.rpartition("/")[2], ref) for ref in refs))


def output_at(repo: Repo, path: str) -> Output:
    """A file or folder as DVC would track it. Its .dvc file is never written."""
    return repo.stage.create(True, validate=False, fname="unwritten.dvc", outs=[path]).outs[0]


def outputs_of(repo: Repo, ref: str, of_stages: bool = False) -> dict[str, Output]:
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
    copies = {path: output_at(repo, path) for path in recorded}
    for path, copy in copies.items():
        for field in ("hash_info", "hash_name", "remote"):
            setattr(copy, field, getattr(recorded[path], field))
    return copies


def objects_of(output: Output) -> set:
    """The hashes of its files. There are none if even the folder's listing is lost."""
    return set().union(*output.get_used_objs(force=True).values())
