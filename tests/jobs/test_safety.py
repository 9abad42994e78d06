import errno
import itertools
import shutil
from pathlib import Path

import pytest

from fuzzyseg.chain import disk
from fuzzyseg.chain.run import open_run, run
from fuzzyseg.errors import InputError
from fuzzyseg.store.folders import folder_at
from fuzzyseg.store.locking import Busy
from tests.jobs.scenes import contents, request, write_scene

OTHER = {"segment.classes": 2}


@pytest.mark.parametrize(
    "name", ["labels.tif", "report.html", "metrics.json", "run.json", "result.zarr/zarr.json"]
)
@pytest.mark.parametrize("after_a_run", [False, True])
def test_a_users_file_is_refused_before_the_work(scene, out, labelled, name, after_a_run):
    if after_a_run:
        run(request(scene, out))
    (out / name).parent.mkdir(parents=True, exist_ok=True)
    (out / name).write_text('{"mine": true}')
    before = contents(out, without=())
    labelled.clear()

    with pytest.raises(InputError, match=name.split("/")[0]):
        run(request(scene, out, OTHER | {"output.report": True}))
    assert not labelled
    assert contents(out, without=()) == before


def test_our_own_map_is_not_replaced_when_it_is_read(scene, out):
    run(request(scene, out))
    with pytest.raises(InputError, match=r"labels\.tif is an input"):
        run(request(scene, out, truth=out / "labels.tif"))
    with pytest.raises(InputError, match=r"labels\.tif is an input"):
        run(request(out / "labels.tif", out))


def test_other_files_stay_and_stale_outputs_go(out, tmp_path):
    out.mkdir()
    scene = write_scene(out / "scene.tif")
    (out / "labels.png").write_text("mine")
    run(request(scene, out, {"output.polygons": True, "output.confidence": True}))
    (out / "confidence.tif.aux.xml").write_text("statistics from a GIS")
    (out / "labels.tif.aux.xml").write_text("statistics from a GIS")
    run(request(scene, out, OTHER))
    run(request(scene, tmp_path / "clean", OTHER))

    mine = {"scene.tif": scene.read_bytes(), "labels.png": b"mine"}
    assert contents(out) == contents(tmp_path / "clean") | mine


def test_filled_in_points_are_kept(scene, out):
    run(request(scene, out, {"output.points": 5}))
    filled = (out / "points.csv").read_text() + "\n"
    (out / "points.csv").write_text(filled)
    job = run(request(scene, out, {"output.points": 7}))

    assert (out / "points.csv").read_text() == filled
    assert any("points.csv" in note for note in job.notes)


def test_outputs_that_dvc_restored_are_ours(scene, out, tmp_path):
    run(request(scene, tmp_path / "teammate", {"output.polygons": True}))
    shutil.copytree(tmp_path / "teammate", out, ignore=shutil.ignore_patterns(".*", "run.json"))
    job = run(request(scene, out, OTHER))

    assert job.model.classes == 2
    assert not (out / "polygons.gpkg").exists()


def test_a_second_run_is_refused_only_while_the_first_lives(scene, out):
    with open_run(request(scene, out)), pytest.raises(Busy):
        run(request(scene, out))

    assert run(request(scene, out)).metrics["pixels"] > 0


def test_a_disk_that_fills_at_any_moment_leaves_the_last_result_whole(scene, out, monkeypatch):
    run(request(scene, out, resources={"tile": None}))
    before, replace = contents(out, without=()), Path.replace
    for failing in itertools.count():
        calls = itertools.count()

        def fail_once(path, target, calls=calls, failing=failing):
            if "hashes" not in str(target) and next(calls) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")
            return replace(path, target)

        monkeypatch.setattr(Path, "replace", fail_once)
        try:
            run(request(scene, out, OTHER | {"seed": failing}, {"tile": None}))
            break
        except (OSError, InputError):
            assert contents(out, without=()) == before
    assert failing > 20


def test_the_folder_holds_a_whole_map_at_every_step_of_a_rerun(scene, out, monkeypatch):
    run(request(scene, out))
    replace, earlier, seen = Path.replace, contents(out), []

    def look(path, target):
        replace(path, target)
        if out in (path.parent, target.parent):
            seen.append((contents(out), (out / "run.json").exists()))

    monkeypatch.setattr(Path, "replace", look)
    run(request(scene, out, OTHER))

    whole = earlier, contents(out)
    assert {files["labels.tif"] for files, _ in seen} == {each["labels.tif"] for each in whole}
    assert all(files in whole for files, has_record in seen if has_record)


def test_too_little_disk_or_memory_is_refused_before_the_work(scene, out, labelled, monkeypatch):
    with pytest.raises(InputError, match="of memory"):
        run(request(scene, out, resources={"memory": "10MB"}))
    monkeypatch.setattr(disk, "free_disk", lambda out: 1000)
    with pytest.raises(InputError, match=r"of disk, and .* has 1\.0 KB free"):
        run(request(scene, out))

    assert not labelled


def test_a_model_with_other_bands_is_refused(scene, out, tmp_path):
    run(request(write_scene(tmp_path / "three.tif", bands=3), tmp_path / "three"))
    with pytest.raises(InputError, match="bands"):
        run(request(scene, out, model=tmp_path / "three" / "model.json"))

    assert not out.exists()


def test_a_write_that_fails_leaves_no_file_for_dvc_to_record(tmp_path):
    (tmp_path / "summary.csv").mkdir()
    with pytest.raises(OSError):
        folder_at(tmp_path).write("summary.csv", b"scene")
    assert [path.name for path in tmp_path.iterdir()] == ["summary.csv"]
