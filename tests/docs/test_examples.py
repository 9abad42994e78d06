"""Every page's examples run, in the order that a reader meets them."""

import csv
import glob
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import dask
import nibabel
import numpy as np
import pytest
import rasterio
import requests

from fuzzyseg.cli import main
from fuzzyseg.params.loading import load_params
from fuzzyseg.synthetic import FOREST, SPECTRA, write_examples
from tests.docs.conftest import CLEARING
from tests.docs.pages import FENCED, PAGES, ROOT, text_of

# Blocks marked `console` need a cluster, a remote or a GPU, and those have tests of their own.
COMMAND = re.compile(r"^fuzzyseg (.*)", re.MULTILINE)
PROMISES = {"land-cover.md", "change.md", "photos-and-scans.md", "python.md"}


def follow(page):
    """Run a page in the working folder, and return the names that its Python defines."""
    text, names = text_of(ROOT / "docs" / page), {}
    for block in FENCED.finditer(text):
        language, code = block[1], textwrap.dedent(block[2])
        if language == "yaml":
            # It is saved under the name that its introduction ends with.
            named = re.search(r"`(\w+\.yaml)`:\s*$", text[: block.start()])
            file = Path(named[1] if named else "example.yaml")
            file.write_text(code, encoding="utf-8")
            load_params(file)
        elif language == "python" and "cupy" not in code:
            exec("import fuzzyseg\n" + code, names)
        elif language == "sh":
            for line in COMMAND.findall(code.replace("\\\n", " ")):
                run(*shlex.split(line, comments=True))
    return names


def run(*words):
    if words[0] in ("label", "check"):
        return open_and_stop(words)
    with pytest.raises(SystemExit) as stopped:
        main([found for word in words for found in glob.glob(word) or [word]])  # noqa: PTH207
    assert stopped.value.code == 0, words


def open_and_stop(words):
    command = [sys.executable, "-m", "fuzzyseg", *words, "--no-browser"]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as page:
        try:
            requests.get(page.stdout.readline().strip(), timeout=60).raise_for_status()
        finally:
            page.send_signal(signal.SIGINT)
            page.communicate(timeout=60)


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def band_of(path):
    with rasterio.open(path) as file:
        return file.read(1)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name not in PROMISES and FENCED.search(text_of(page))],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, folder):
    follow(page)


def test_downloads_become_a_named_map_of_the_district(folder):
    follow("land-cover.md")

    truth, labels = band_of("truth.tif"), band_of("map/labels.tif")
    # The district begins at the scene's upper left corner, and ends above its lower edge.
    assert len(labels) < len(truth)
    inside = truth[: len(labels)][labels > 0]
    hectares = dict(zip(SPECTRA, np.bincount(inside)[1:] / 100, strict=True))
    mapped = {row["name"]: float(row["hectares"]) for row in rows_of("map/classes.csv")}
    assert mapped == pytest.approx(hectares, rel=0.1, abs=1)
    assert len(rows_of("map/points.csv")) == 50 * len(SPECTRA)

    assert [row["name"] for row in rows_of("clusters/classes.csv")] == list(SPECTRA)
    assert (band_of("clusters/labels.tif") == truth).mean() > 0.95


def test_a_clearing_and_a_flood_are_found(folder):
    follow("change.md")

    moved = [row for row in rows_of("changed/transitions.csv") if row["from"] != row["to"]]
    cleared = [row for row in moved if (row["from"], row["to"]) == ("forest", "bare soil")]
    felled = (band_of("truth.tif")[CLEARING] == FOREST).sum()
    assert {row["zone"] for row in moved} <= {"North", "South"}
    for rows in (cleared, moved):
        assert sum(int(row["pixels"]) for row in rows) == pytest.approx(felled, rel=0.1)

    assert (band_of("flood/labels.tif") == band_of("flooded.tif")).mean() > 0.97


def test_a_brain_gets_its_tissues(tmp_path, monkeypatch):
    # At the full size, since the small examples' brain is only 20 voxels wide.
    write_examples(tmp_path)
    monkeypatch.chdir(tmp_path)
    names = follow("photos-and-scans.md")

    scan, tissues = names["scan"].get_fdata(), nibabel.load("tissues.nii.gz").get_fdata()
    means = [scan[tissues == label].mean() for label in range(4)]
    assert means == pytest.approx([0, 300, 700, 1000], abs=30)
    assert "grey matter" in names["tissues"]._repr_html_()


def test_a_cube_on_a_cluster_gives_the_map_of_its_file(folder):
    with dask.config.set({"distributed.scheduler.dashboard.status": None}):
        names = follow("python.md")

    labels = band_of("cube/labels.tif")
    assert (labels == names["picture"].labels).all()
    assert (labels == band_of("map/labels.tif")).mean() > 0.99
    assert json.loads(Path("cube/metrics.json").read_text())["classes"]
