import json
import shutil
import sys
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from fuzzyseg.commands.reprocess import ReprocessRequest
from fuzzyseg.commands.reprocess import reprocess as reprocess_folder
from fuzzyseg.errors import InputError
from fuzzyseg.params.loading import load_params
from tests.workflow.scenes import add_scene, table_in
from tests.workflow.shell import attempt, commit_all, dvc, git, set_params, shell

OUT = Path("data/dataset")


@pytest.fixture
def reprocess(project, server):
    from flows.reprocess import reprocess

    add_scene(Path("data/scenes/a.tif"))

    def run(**options):
        state = reprocess(record=True, return_state=True, **options)
        state.result()
        return state.message

    return run


def versions():
    return sorted(dvc("exp", "list", "--all-commits", "--name-only").split())


def test_versions_are_listed_compared_and_restored_without_touching_the_users_work(reprocess):
    Path("staged.txt").write_text("staged")
    git("add", "staged.txt")
    Path("staged.txt").write_text("edited since")
    set_params(output={"report": False})
    dvc("config", "core.autostage", "true")
    looks = ("status", "--porcelain", "--branch"), ("diff",), ("diff", "--cached"), ("reflog",)
    before = [git(*look) for look in looks]

    reprocess()
    assert reprocess() == "0 processed, 1 unchanged"
    add_scene(Path("data/scenes/b.tif"), seed=1)
    reprocess()

    assert [git(*look) for look in looks] == before
    first, second = versions()
    recorded = git("for-each-ref", "--format=%(refname)", "refs/exps").split()
    assert "report: false" in git("show", f"{recorded[0]}:params.yaml")
    assert "data/dataset/b/labels.tif" in dvc("diff", first, second)
    compared = json.loads(dvc("metrics", "diff", first, second, "--json"))
    assert compared["data/dataset/totals.json"]["scenes.ok"] == {"old": 1, "new": 2, "diff": 1}

    shell(sys.executable, "-m", "flows.restore", first)
    assert [git(*look) for look in looks] == before
    assert set(table_in(OUT)) == {"a"}
    assert not (OUT / "b" / "labels.tif").exists()
    assert reprocess() == "1 processed, 1 unchanged"

    (OUT / "notes.txt").write_text("in no version")
    assert attempt(sys.executable, "-m", "flows.restore", first).returncode == 2
    assert (OUT / "notes.txt").exists()


def test_versions_are_pushed_and_scenes_pulled(reprocess, project, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no DVC remote"):
        reprocess(push=True)
    git("init", "--bare", tmp_path / "origin")
    git("remote", "add", "origin", tmp_path / "origin")
    dvc("remote", "add", "--default", "shared", tmp_path / "remote")
    dvc("add", "data/scenes")
    commit_all()
    git("push", "origin", "HEAD")
    dvc("push", "data/scenes")
    shutil.rmtree("data/scenes")

    assert reprocess(pull=True) == "1 processed, 0 unchanged"
    add_scene(Path("data/scenes/b.tif"), seed=1)
    assert reprocess(pull=True, push=True) == "1 processed, 1 unchanged"

    first, second = versions()
    git("clone", tmp_path / "origin", tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    dvc("exp", "pull", "origin", first)
    shell(sys.executable, "-m", "flows.restore", second)
    dvc("pull", "data/scenes")
    assert table_in(OUT) == table_in(project / OUT)
    assert reprocess() == "0 processed, 1 unchanged, 1 removed"


def test_versions_go_to_whichever_remote_the_workspace_names(project, tmp_path, monkeypatch):
    from dvc.cli import main as dvc_in_process

    from tasks import restoring
    from tasks import versions as tasks

    def held_by(remote):
        return {path.read_bytes() for path in remote.rglob("*") if path.is_file()}

    OUT.mkdir()
    (OUT / "map").write_text("first")
    tasks.record_version.fn(str(OUT), "params.yaml", "Before there was a remote")
    ((name, ref),) = tasks.version_refs().items()
    # The mark that 0.1.0 left after sending nothing.
    git("update-ref", f"refs/fuzzyseg/pushed/{name}", ref)

    for remote, *options in (("uncommitted",), ("moved",), ("private", "--local")):
        dvc_in_process(["remote", "add", "-df", *options, "team", str(tmp_path / remote)])
        tasks.push_versions.fn()
        assert b"first" in held_by(tmp_path / remote)

    shutil.rmtree(".dvc/cache")
    shutil.rmtree(OUT)
    restoring.restore_version(name, str(OUT))
    assert (OUT / "map").read_text() == "first"
    assert not Path("data/dataset.dvc").exists()

    (OUT / "map").unlink()
    shutil.rmtree(".dvc/cache")
    dvc_in_process(["remote", "add", "-df", "--local", "team", str(tmp_path / "empty")])
    marks = git("for-each-ref", tasks.SENT)
    warnings = []
    monkeypatch.setattr(tasks.logger, "filters", [warnings.append])
    tasks.push_versions.fn()
    assert git("for-each-ref", tasks.SENT) == marks
    assert f"{name} is not pushed" in warnings[-1].getMessage()
    with pytest.raises(InputError, match="neither DVC's cache nor"):
        restoring.restore_version(name, str(OUT))


def test_a_fresh_clone_restores_a_version_by_its_date(reprocess, project, tmp_path, monkeypatch):
    from tasks import restoring
    from tasks import versions as tasks

    # Nothing is committed or pushed by hand.
    git("init", "--bare", tmp_path / "origin")
    git("remote", "add", "origin", tmp_path / "origin")
    dvc("remote", "add", "--default", "shared", tmp_path / "remote")
    Path("data/scenes/a.tif").rename("data/scenes/2024-05-01.tif")
    for month, name in ((5, "2024-05-01"), (6, "2024-06-01")):
        add_scene(Path(f"data/scenes/{name}.tif"), seed=month)
        now = datetime(2024, month, 30, 23, 59, 59)
        monkeypatch.setattr(tasks, "datetime", SimpleNamespace(now=lambda _, now=now: now))
        reprocess(push=True)
    totals = json.loads((OUT / "totals.json").read_text())
    assert totals["latest"]["date"] == "2024-06-01"
    assert 2 * sum(totals["latest"]["hectares"].values()) == pytest.approx(
        sum(totals["hectares"].values())
    )

    git("clone", tmp_path / "origin", tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    shell(sys.executable, "-m", "flows.restore", "2024-05")
    assert set(table_in(OUT)) == {"2024-05-01"}
    report = OUT / "2024-05-01/report.html"
    assert report.read_bytes() == (project / report).read_bytes()
    last = "dataset-20240630-235959"
    assert restoring.list_versions() == {
        "dataset-20240530-235959": "1 processed, 0 unchanged; up to 2024-05-01",
        last: "1 processed, 1 unchanged; up to 2024-06-01",
    }
    assert {restoring.find_version(each) for each in ("latest", "2024", "2024-06-30")} == {last}
    assert restoring.find_version("2024-05-01") == "dataset-20240530-235959"
    compared = attempt("dvc", "metrics", "diff", "dataset-20240530-235959", last)
    assert "latest.date" in compared.stdout and not compared.stderr
    for wanted in ("2024-05-29", "June"):
        with pytest.raises(InputError, match="The first is dataset-20240530"):
            restoring.find_version(wanted)

    # The restored report is known as ours, so the scene can be mapped again.
    Path("data/scenes").mkdir()
    add_scene(Path("data/scenes/2024-05-01.tif"), seed=9)
    assert reprocess_folder(ReprocessRequest("data/scenes", OUT, load_params("params.yaml"))).mapped
