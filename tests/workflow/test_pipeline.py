"""`dvc repro`, experiments and remotes, through the real commands."""

import json
import os
import re
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

from fuzzyseg.chain.named_files import MODELS
from fuzzyseg.commands.project import dependencies
from fuzzyseg.params.loading import load_params
from fuzzyseg.synthetic import write_sample
from tests.workflow.scenes import add_scene, change_pixels, labels_in
from tests.workflow.shell import attempt, commit_all, dvc, git, set_params

MODEL = Path(__file__).parents[1] / "formats/0.1.0/model.json"
RESULT = Path("data/result")
STAGES = ["sample", "watch", "fingerprint", "segment", "evaluate"]


def stages_run(*arguments, **environment):
    return re.findall(r"Running stage '(\w+)'", dvc("repro", *arguments, **environment))


def read(path):
    return json.loads(Path(path).read_text())


def test_the_sample_runs_with_no_server_and_no_active_environment(project, tmp_path):
    (tmp_path / "python").symlink_to(Path(sys.executable).resolve())
    bare = {"PATH": os.pathsep.join(map(str, [tmp_path, Path(shutil.which("git")).parent]))}
    assert stages_run(**bare) == STAGES
    with closing(sqlite3.connect(Path(os.environ["PREFECT_HOME"], "prefect.db"))) as history:
        done = "select name from task_run where state_type = 'COMPLETED'"
        tasks = {name.rpartition("-")[0] for (name,) in history.execute(done)}
    assert {"label_scene", "fit", "map_scene", "publish"} <= tasks
    assert read("data/metrics.json")["accuracy"] > 0.98
    assert not labels_in(RESULT).all()
    assert git("status", "--porcelain") == "?? data/metrics.json\n?? dvc.lock\n"

    commit_all()
    assert stages_run(**bare) == []
    assert dvc("status", "--json").strip() == "{}"
    assert git("status", "--porcelain") == ""


def test_a_teammate_pulls_and_reproduces_the_same_map(project, server, tmp_path, monkeypatch):
    add_scene(Path("data/my scene/tile.tif"))
    dvc("add", "data/my scene")
    set_params(project={"scene": "data/my scene"})
    assert stages_run() == STAGES
    assert "accuracy" not in read("data/metrics.json")

    tiles = {path: path.stat().st_mtime_ns for path in RESULT.glob(".fuzzyseg/**/journal/*")}
    unsieved = labels_in(RESULT)
    set_params(postprocess={"min_size": 100})
    assert stages_run() == ["evaluate"]
    assert tiles and tiles == {path: path.stat().st_mtime_ns for path in tiles}
    assert (labels_in(RESULT) != unsieved).any()

    dvc("remote", "add", "--default", "shared", tmp_path / "remote")
    commit_all()
    dvc("push")
    git("clone", project, tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    dvc("pull")
    assert_array_equal(labels_in(RESULT), labels_in(project / RESULT))

    # The pulled tiles are cleaned again, and not labelled again.
    set_params(postprocess={"min_size": 0})
    assert stages_run() == ["watch", "evaluate"]
    pulled = {path.stat().st_ino for path in Path("data/segmented").glob("**/journal/*")}
    assert pulled == {path.stat().st_ino for path in RESULT.glob(".fuzzyseg/**/journal/*")}
    assert_array_equal(labels_in(RESULT), unsieved)

    set_params(postprocess={"min_size": 100})
    assert stages_run("--force") == STAGES
    assert read(RESULT / "run.json")["git_commit"] == git("rev-parse", "HEAD").strip()
    assert_array_equal(labels_in(RESULT), labels_in(project / RESULT))
    assert git("status", "--porcelain") == ""


def test_experiments_are_run_queued_and_compared(project, server):
    dvc("exp", "run", "--name", "three", "-S", "segment.classes=3")
    dvc("exp", "run", "--queue", "--name", "grid", "-S", "segment.classes=4,5")
    dvc("exp", "run", "--run-all", "--jobs", "2")

    shown = dvc("exp", "show", "--csv")
    assert all(name in shown for name in ("three", "grid-1", "grid-2", "accuracy"))
    difference = json.loads(dvc("metrics", "diff", "grid-1", "grid-2", "--json"))
    assert difference["data/metrics.json"]["classes"] == {"old": 4, "new": 5, "diff": 1}
    assert difference["data/metrics.json"]["accuracy"]["diff"] > 0
    plots = json.loads(dvc("plots", "diff", "three", "grid-2", "--json"))
    assert "errors" not in plots
    assert {"Class shares", "Convergence", "data/plots/map.png"} <= set(plots["data"])


def test_a_file_that_dvc_cannot_list_is_hashed_on_every_run(project, server, tmp_path):
    truth, hashes = tmp_path / "truth.tif", Path("data/fingerprints/evaluate.json")
    write_sample(Path("data/scene.tif"), truth, side=32)
    set_params(project={"scene": "data/scene.tif", "truth": str(truth)})
    dvc("repro", "fingerprint")
    before = read(hashes)

    change_pixels(truth, lambda values: values + 1)
    assert stages_run("fingerprint") == ["watch", "fingerprint"]
    assert read(hashes) != before
    assert not any(path.is_symlink() for path in Path("data").rglob("*"))

    Path("data/segmented").mkdir()
    set_params(segment={"window": 4})
    assert "must be odd" in attempt("dvc", "repro", "segment").stderr
    assert Path("data/segmented").exists() and hashes.exists()


@pytest.fixture
def fingerprints(project):
    def fingerprints(settings):
        dependencies.write_fingerprints(load_params("params.yaml", overrides=settings))
        return {path.stem: path.read_text() for path in Path("data/fingerprints").iterdir()}

    write_sample(Path("data/sample/scene.tif"), Path("data/sample/truth.tif"), side=32)
    return fingerprints


@pytest.mark.parametrize(
    ("key", "stage"),
    [
        ("project.scene", "segment"),
        ("input.mask", "segment"),
        ("project.model", "segment"),
        ("project.previous", "segment"),
        ("project.truth", "evaluate"),
        ("postprocess.corrections", "evaluate"),
    ],
)
def test_a_named_files_content_reaches_its_stage(fingerprints, key, stage):
    is_model = key in MODELS
    path = Path(shutil.copy(MODEL if is_model else "data/sample/truth.tif", "data"))
    before = fingerprints(named := {key: str(path)})
    path.touch()
    assert fingerprints(named) == before

    if is_model:
        path.write_text(path.read_text() + " ")
    else:
        change_pixels(path, lambda values: values + 1)
    assert [name for name, text in fingerprints(named).items() if text != before[name]] == [stage]


def test_the_librarys_code_reaches_the_first_flow(fingerprints, monkeypatch):
    before = fingerprints({})
    monkeypatch.setattr(dependencies, "code_hash", lambda raw_labels=False: "edited")
    assert fingerprints({})["segment"] != before["segment"]
