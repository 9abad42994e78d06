"""Every page's examples run, in the order that a reader meets them."""

import glob
import json
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import nibabel
import numpy as np
import pytest

from fuzzyseg.cli import main
from fuzzyseg.params.loading import load_params
from fuzzyseg.synthetic import SPECTRA
from tests.docs.pages import FENCED, PAGES, ROOT, text_of

TUTORIAL = ROOT / "docs/tutorial.md"
# Buckets, clusters, GPUs, DVC projects and the labelling page have tests of their own.
NEEDS_MORE = re.compile(r"s3://|tcp://|cuda|cupy|fuzzyseg (init|check|label)")


def follow(page):
    """Run a page in the working folder, and return the names that its Python defines."""
    text, names = text_of(page), {}
    for block in FENCED.finditer(text):
        language, code = block[1], textwrap.dedent(block[2])
        if language == "yaml":
            # It is saved under the name that its introduction ends with.
            named = re.search(r"`(\w+\.yaml)`:\s*$", text[: block.start()])
            file = Path(named[1] if named else "example.yaml")
            file.write_text(code, encoding="utf-8")
            load_params(file)
        elif language == "python" and not NEEDS_MORE.search(code):
            exec("import fuzzyseg\n" + code, names)
        elif language in ("sh", ""):
            for line in code.replace("\\\n", " ").splitlines():
                if not NEEDS_MORE.search(line):
                    run_line(line)
    return names


def run_line(line):
    if line.startswith("python -m fuzzyseg"):
        subprocess.run([sys.executable, *shlex.split(line)[1:]], check=True)
    elif line.startswith("fuzzyseg "):
        words = shlex.split(line, comments=True)[1:]
        with pytest.raises(SystemExit) as stopped:
            main([found for word in words for found in glob.glob(word) or [word]])  # noqa: PTH207
        assert stopped.value.code == 0, line


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page != TUTORIAL and FENCED.search(text_of(page))],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, folder):
    follow(page)


def test_the_tutorial_gives_what_it_promises(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = follow(TUTORIAL)

    cover = json.loads(Path("map/metrics.json").read_text())
    assert list(cover["matches"].values()) == list(SPECTRA)
    hectares = dict(zip(SPECTRA, np.bincount(names["truth"].ravel())[1:] / 100, strict=True))
    for estimate in cover["adjusted_areas"]["classes"]:
        assert estimate["area"] == pytest.approx(hectares[estimate["name"]], rel=0.1)

    flood = json.loads(Path("flood/metrics.json").read_text())
    assert flood["kappa"] > 0.9 and flood["matches"] == {"1": "1", "2": "2"}

    scan, tissues = names["scan"].get_fdata(), nibabel.load("tissues.nii.gz").get_fdata()
    means = [scan[tissues == label].mean() for label in range(4)]
    assert means == pytest.approx([0, 300, 700, 1000], abs=30)
    assert "grey matter" in names["tissues"]._repr_html_()
    assert set(np.unique(names["photo"].labels)) == {1, 2, 3, 4, 5}
