import csv
import json
import subprocess
import sys

import numpy as np
import pytest

from fuzzyseg.cli import main
from fuzzyseg.spreadsheet import write_csv
from tests.jobs.scenes import true_classes, write_raster, write_scene

HUGE = """<VRTDataset rasterXSize="200000" rasterYSize="200000">
<VRTRasterBand dataType="UInt16" band="1"><SimpleSource>
<SourceFilename relativeToVRT="1">scene.tif</SourceFilename><SourceBand>1</SourceBand>
</SimpleSource></VRTRasterBand></VRTDataset>"""


@pytest.fixture
def fuzzyseg(tmp_path, monkeypatch, capsys):
    """Runs a command line beside `scene.tif`, and returns its status, output and messages."""
    monkeypatch.chdir(tmp_path)
    write_scene(tmp_path / "scene.tif")

    def call(line):
        with pytest.raises(SystemExit) as stopped:
            main(line.split())
        return stopped.value.code, *capsys.readouterr()

    return call


def test_a_run_writes_its_files_and_prints_the_classes(fuzzyseg, tmp_path):
    write_raster(tmp_path / "truth.tif", true_classes()[None])
    names = "--set output.names=['[red]a[/b]',b,c]"
    status, output, _ = fuzzyseg(f"run scene.tif --out out --classes 3 --truth truth.tif {names}")

    assert status == 0
    assert "[red]a[/b]" in output
    assert "accuracy 0.99" in output or "accuracy 1.00" in output
    promised = {
        "labels.tif",
        "result.zarr",
        "model.json",
        "metrics.json",
        "report.html",
        "run.json",
    }
    assert promised <= {path.name for path in (tmp_path / "out").iterdir()}


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("missing.tif", "missing.tif"),
        ("truncated.tif", "truncated.tif"),
        ("empty.tif", "valid"),
        ("two.tif --classes 3", "distinct"),
        ("scene.tif --set segment.windw=3", "segment.window"),
        ("scene.tif --set segment.window=4", "odd"),
        ("scene.tif --set segment.fuzziness=1", "segment.fuzziness"),
        ("scene.tif --set seed", "KEY=VALUE"),
        ("scene.tif --preset nope", "remote-sensing"),
        ("scene.tif --params missing.yaml", "missing.yaml"),
        ("scene.tif --model scene.tif", "scene.tif"),
        ("scene.tif --truth missing.tif", "missing.tif"),
        ("scene.tif --memory lots", "memory"),
        ("scene.tif --out scene.tif", "Cannot write"),
    ],
)
def test_bad_input_exits_with_2_and_leaves_no_map(fuzzyseg, tmp_path, arguments, named):
    (tmp_path / "truncated.tif").write_bytes((tmp_path / "scene.tif").read_bytes()[:20_000])
    write_raster(tmp_path / "empty.tif", np.zeros((1, 20, 20), np.uint8))
    write_raster(tmp_path / "two.tif", 1 + np.indices((1, 20, 20), np.uint8)[2] // 10)

    status, output, messages = fuzzyseg(f"run --out out {arguments}")

    assert (status, output) == (2, "")
    assert named in messages
    assert not list(tmp_path.glob("out/[!.]*"))


def test_checked_points_give_areas_with_intervals(fuzzyseg, tmp_path):
    fuzzyseg("run scene.tif --out out --classes 3 --set output.points=30")
    with (tmp_path / "out/points.csv").open(encoding="utf-8-sig") as file:
        points = list(csv.DictReader(file))
    for point in points:
        point["truth"] = f"kind {true_classes()[int(point['row']), int(point['column'])]}"
    write_csv(tmp_path / "checked.csv", points)
    _, output, _ = fuzzyseg("run scene.tif --out out --classes 3 --truth checked.csv")

    areas = json.loads((tmp_path / "out/metrics.json").read_text())["adjusted_areas"]["classes"]
    printed = " ".join(output.split())
    assert len(areas) == 3
    assert all(
        "{name} {area:.2f} {low:.2f} to {high:.2f}".format_map(each) in printed for each in areas
    )


def test_a_dry_run_plans_a_huge_mosaic_without_reading_it(fuzzyseg, tmp_path, monkeypatch):
    (tmp_path / "huge.vrt").write_text(HUGE)
    monkeypatch.setattr("fuzzyseg.io.readers.raster.RasterMosaic.read", None)

    status, output, _ = fuzzyseg("run huge.vrt --out out --classes 3 --method flicm --dry-run")

    assert status == 0
    assert "38,416 of 1,024 × 1,024 pixels" in output
    assert all(topic in output for topic in ("halo", "memory", "disk", "time"))
    assert not (tmp_path / "out").exists()


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "fuzzyseg", "run", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)

    imported = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert "--classes" in shown.stdout
    assert not imported & {"numpy", "numba", "dask", "rasterio"}
