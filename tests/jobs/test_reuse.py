import os
import shutil

import numpy as np
import pytest

from fuzzyseg.chain import delivery
from fuzzyseg.chain.mapping import fit_scene, label_scene
from fuzzyseg.chain.run import open_run, run
from fuzzyseg.errors import InputError
from fuzzyseg.io import as_mosaic
from fuzzyseg.store import freshness, hashing
from fuzzyseg.store.folders import DiskFolder
from tests.jobs.scenes import contents, labels_in, request, write_scene

TILES = 12


@pytest.mark.parametrize(
    "later", [{"postprocess.min_size": 9}, {"output.names": "a,b,c"}, {"output.confidence": True}]
)
def test_later_settings_do_not_segment_again(scene, out, tmp_path, labelled, later):
    run(request(scene, tmp_path / "clean", later))
    run(request(scene, out))
    labelled.clear()
    run(request(scene, out, later))

    assert not labelled
    assert contents(out) == contents(tmp_path / "clean")


@pytest.mark.parametrize("exact", [False, True])
def test_the_chain_can_stop_after_segmenting_and_go_on(scene, out, tmp_path, labelled, exact):
    settings = {"segment.exact": exact}
    with open_run(request(scene, out, settings)) as (inputs, _, context):
        label_scene(inputs, fit_scene(inputs, context), context)
    assert not contents(out)
    labelled.clear()
    passes = []
    run(request(scene, out, settings), lambda label, done, total: passes.append(label))

    assert not labelled
    assert "Iterating" not in passes
    run(request(scene, tmp_path / "clean", settings))
    assert contents(out) == contents(tmp_path / "clean")


def test_damaged_tiles_are_labelled_again(scene, out, labelled):
    run(request(scene, out))
    before = contents(out)
    next(out.glob(".fuzzyseg/**/labels/c.0.1")).unlink()
    next(out.glob(".fuzzyseg/**/confidence/c.1.1")).write_bytes(b"")
    next(out.glob(".fuzzyseg/**/journal/11")).write_bytes(b"")
    run(request(scene, out))

    assert len(labelled) == TILES + 3
    assert contents(out) == before


def test_a_touched_file_is_not_a_changed_one(scene, out, labelled):
    run(request(scene, out))
    write_scene(scene)
    run(request(scene, out))

    assert len(labelled) == TILES


def test_new_pixels_of_the_same_size_and_date_are_segmented(scene, out, tmp_path):
    run(request(scene, out))
    before = scene.stat()
    scene.write_bytes(write_scene(tmp_path / "other.tif", seed=1).read_bytes())
    os.utime(scene, ns=(before.st_atime_ns, before.st_mtime_ns))
    run(request(scene, out))
    run(request(scene, tmp_path / "clean"))

    assert contents(out) == contents(tmp_path / "clean")


def test_new_settings_and_new_code_are_segmented(scene, out, labelled, monkeypatch):
    run(request(scene, out))
    run(request(scene, out, {"segment.window": 5}))
    monkeypatch.setattr(freshness, "code_hash", lambda raw_labels: "edited")
    run(request(scene, out, {"segment.window": 5}))

    assert len(labelled) == 3 * TILES
    assert len(list(out.glob(".fuzzyseg/saved/*"))) == 1


def test_arrays_never_share_tiles(out):
    image = np.random.default_rng(0).random((40, 40)) + np.arange(40) // 14
    run(request(as_mosaic(image), out))
    first = labels_in(out)
    run(request(as_mosaic(-image), out))

    assert (labels_in(out) == 4 - first).mean() > 0.99


def test_a_file_that_changes_during_the_run_gives_no_map(scene, out):
    def rewrite_before_publishing(stage, *arguments):
        if stage is delivery.publish:
            write_scene(scene, seed=1)
        return stage(*arguments)

    with pytest.raises(InputError, match="changed during the run"):
        run(request(scene, out), caller=rewrite_before_publishing)

    assert not contents(out)


def test_an_unchanged_file_is_hashed_once(scene, tmp_path, monkeypatch):
    digest = hashing.ContentHashes(DiskFolder(tmp_path / "cache")).of(scene)
    monkeypatch.delattr(hashing, "hash_stream")

    assert hashing.ContentHashes(DiskFolder(tmp_path / "cache")).of(scene) == digest


@pytest.mark.parametrize(
    ("file", "old", "new", "raw_is_stale", "result_is_stale"),
    [
        ("cli/options.py", "The folder for the results.", "Where results go.", False, False),
        ("params/clustering.py", "The clustering method.", "How to cluster.", False, False),
        ("methods/hmrf.py", "\nclass ", "\n# A new comment.\nclass ", False, False),
        ("export/cog.py", "\ndef ", "\nx = 1\ndef ", False, True),
        ("io/class_fields.py", "\ndef ", "\nx = 1\ndef ", True, True),
        ("methods/hmrf.py", "\nclass ", "\nx = 1\nclass ", True, True),
    ],
)
def test_only_code_that_can_change_a_result_makes_it_stale(
    tmp_path, monkeypatch, file, old, new, raw_is_stale, result_is_stale
):
    library = tmp_path / "library"
    shutil.copytree(freshness.LIBRARY, library, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(freshness, "LIBRARY", library)
    text = (library / file).read_text()
    assert old in text
    (library / file).write_text(text.replace(old, new, 1))
    edited = [freshness.code_hash.__wrapped__(raw) for raw in (True, False)]
    monkeypatch.undo()

    assert (edited[0] != freshness.code_hash(True)) == raw_is_stale
    assert (edited[1] != freshness.code_hash(False)) == result_is_stale
