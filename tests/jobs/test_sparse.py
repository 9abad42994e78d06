"""Mosaics that are mostly empty: the empty tiles are skipped, and nothing else changes."""

import json

import numpy as np
import pytest
import rasterio
import shapely
from rasterio.transform import from_origin

import fuzzyseg
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.io import as_mosaic, open_mosaic
from fuzzyseg.io.decode import StoredMosaic
from fuzzyseg.io.fill.view import WithoutFill
from fuzzyseg.io.mosaic.views import Patchwork
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params.input import InputParams
from fuzzyseg.store.zarr_layers import ZarrLayer

SIDE, SHAPE = 128, (300, 2300)
# One ends exactly on the tiles' edges, and one lies across them.
CORNERS = (0, 0), (SHAPE[0] - SIDE, SHAPE[1] - SIDE)
SOURCE = """<SimpleSource><SourceFilename>{0}</SourceFilename><SourceBand>1</SourceBand>
<SrcRect xOff="0" yOff="0" xSize="128" ySize="128"/>
<DstRect xOff="{2}" yOff="{1}" xSize="128" ySize="128"/></SimpleSource>"""


@pytest.fixture
def files(tmp_path):
    rng, paths = np.random.default_rng(0), []
    for y, x in CORNERS:
        classes = rng.integers(1, 4, (SIDE // 4,) * 2).repeat(4, 0).repeat(4, 1)
        values = 1000 * classes + rng.normal(0, 150, classes.shape)
        place = {"crs": "EPSG:32633", "transform": from_origin(500_000 + x, 5_300_000 - y, 1, 1)}
        paths.append(str(tmp_path / f"{y}-{x}.tif"))
        with rasterio.open(paths[-1], "w", "GTiff", SIDE, SIDE, 1, dtype="uint16", **place) as file:
            file.write(values.astype(np.uint16), 1)
    return paths


def write_vrt(path, files, band="<NoDataValue>0</NoDataValue>", attributes=""):
    sources = "".join(SOURCE.format(file, *at) for file, at in zip(files, CORNERS, strict=True))
    path.write_text(
        f'<VRTDataset rasterXSize="{SHAPE[1]}" rasterYSize="{SHAPE[0]}"><SRS>EPSG:32633</SRS>'
        "<GeoTransform>500000, 1, 0, 5300000, 0, -1</GeoTransform>"
        f'<VRTRasterBand dataType="UInt16" band="1" {attributes}>{band}{sources}</VRTRasterBand>'
        "</VRTDataset>"
    )
    return [str(path)]


@pytest.mark.parametrize("form", ["files", "vrt", "vrt without nodata"])
def test_skipping_empty_tiles_changes_no_output(form, files, tmp_path, labelled, monkeypatch):
    if form != "files":
        files = write_vrt(tmp_path / "all.vrt", files, *[""] * (form != "vrt"))
    options = {"tile": SIDE, "min_size": 40, "fill_holes": 60, "smooth": 1, "polygons": True}

    def run(out):
        fuzzyseg.run(files, out, 3, confidence=True, points=5, report=False, **options)
        names = "labels.tif", "confidence.tif", "points.csv", "classes.csv", "model.json"
        return [(out / name).read_bytes() for name in names], json.loads(
            (out / "metrics.json").read_text()
        )

    skipping = run(tmp_path / "skipping")
    assert len(labelled) == 5
    for kind in (Patchwork, StoredMosaic, WithoutFill):
        monkeypatch.setattr(kind, "footprints", Mosaic.footprints)
    assert skipping == run(tmp_path / "whole")
    assert len(labelled) == 5 + 3 * 18


def test_exact_mode_truth_and_zones_skip_them_too(files, tmp_path, monkeypatch):
    truths = [tmp_path / "truth" / f"{at}.tif" for at in range(2)]
    truths[0].parent.mkdir()
    for file, truth in zip(files, truths, strict=True):
        with rasterio.open(file) as scene, rasterio.open(truth, "w", **scene.profile) as classes:
            classes.write(np.rint(scene.read() / 1000).clip(1, 3))
    corners = [(0, 0), (2300, 0), (2300, -300)], [(60, -20), (900, -290), (10, -200)]
    areas = [shapely.Polygon(np.add(each, (500_000, 5_300_000))) for each in corners]
    areas.append(shapely.box(501_000, 5_299_800, 501_100, 5_299_900))
    options = {"truth": write_vrt(tmp_path / "truth.vrt", truths)[0], "zones": areas, "exact": True}
    read, original = [], ZarrLayer.__getitem__
    monkeypatch.setattr(ZarrLayer, "__getitem__", lambda *a: read.append(a[1]) or original(*a))

    def run(out):
        metrics = fuzzyseg.run(files, out, 3, tile=SIDE, report=False, **options)
        names = "labels.tif", "zones.csv", "model.json"
        return metrics, [(out / name).read_bytes() for name in names]

    skipping = run(tmp_path / "skipping")
    assert skipping[0]["zones"]["on_scene"] == 3
    assert not [box for box in read if 600 < box.x.start < box.x.stop < 1900]
    for kind in (Patchwork, StoredMosaic, WithoutFill):
        monkeypatch.setattr(kind, "footprints", Mosaic.footprints)
    assert skipping == run(tmp_path / "whole")
    assert [box for box in read if 600 < box.x.start < box.x.stop < 1900]


@pytest.mark.parametrize(
    ("band", "attributes", "params"),
    [
        ("<NoDataValue>0</NoDataValue>", "", {}),
        ("<NoDataValue>7</NoDataValue>", "", {"downsample": 3}),
        ("", "", {"detect_fill": False}),
        ("", "", {"nodata": 0, "resolution": 2}),
        ("<NoDataValue>7</NoDataValue><HideNoDataValue>1</HideNoDataValue>", "", {"nodata": 0}),
        (
            '<PixelFunctionType>sum</PixelFunctionType><PixelFunctionArguments k="5"/>',
            'subClass="VRTDerivedRasterBand"',
            {"nodata": 0, "detect_fill": False},
        ),
    ],
)
def test_no_data_lies_outside_the_footprints(band, attributes, params, files, tmp_path):
    vrt = write_vrt(tmp_path / "all.vrt", files, band, attributes)
    mosaic = open_mosaic(vrt, InputParams(**params))
    left = mosaic.read(mosaic.grid.box).has_data.copy()
    assert left.any()
    for box in mosaic.footprints:
        left[box] = False
    assert not left.any()


@pytest.mark.parametrize("copies", [1, 600])
def test_a_mask_of_polygons_limits_the_footprints(copies):
    areas = [shapely.Point(20.3, 30.6).buffer(9.5), shapely.box(-50, 70.4, 8.6, 80.5)] * copies
    mosaic = as_mosaic(np.ones((100, 200)), InputParams(), mask=areas)

    left = mosaic.read(mosaic.grid.box).has_data.copy()
    assert left.sum() > 300
    for box in mosaic.footprints:
        left[box] = False
    assert not left.any()
    assert max(box.x.stop for box in mosaic.footprints) < 35


def test_filled_tiles_are_those_that_touch_a_footprint():
    footprints = Box(slice(0, 1), slice(9, 20), slice(0, 10)), Box.whole((1, 1, 11))
    tiles = Tiles((1, 25, 25), (1, 10, 10), footprints)

    assert list(map(tiles.index, tiles.filled)) == [0, 1, 3]
