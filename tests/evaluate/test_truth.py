import json
from pathlib import Path

import nibabel
import numpy as np
import pyogrio.raw
import pytest
import rasterio
import shapely
import zarr
from PIL import Image
from pyproj import Transformer
from pytest import approx

from fuzzyseg.cli import main
from fuzzyseg.errors import InputError
from fuzzyseg.evaluate import evaluate_files
from fuzzyseg.params.evaluate import EvaluateParams

SCENES = Path(__file__).parents[3] / "shared" / "scenes"
LEFT, TOP = 500_000, 4_000_000
HALVES = np.repeat([[1] * 10 + [2] * 20], 20, axis=0).astype(np.uint8)
"""Class 1 is the western 100 m of a 300 m by 200 m scene."""
WEST, EAST = (shapely.box(LEFT + x, TOP - 200, LEFT + x + 100, TOP) for x in (0, 200))


def write_raster(path, values, nodata=None, left=LEFT, pixel=10):
    height, width = values.shape
    transform = rasterio.Affine(pixel, 0, left, 0, -pixel, TOP)
    with rasterio.open(
        path, "w", "GTiff", width, height, 1, "EPSG:32633", transform, values.dtype, nodata
    ) as file:
        file.write(values, 1)
    return path


def write_features(path, geometries, **columns):
    to_degrees = Transformer.from_crs(32633, 4326, always_xy=True).transform
    wkb = shapely.to_wkb(shapely.transform(geometries, to_degrees, interleaved=False))
    fields = [np.array(cells) for cells in columns.values()]
    layer = {"geometry_type": "Unknown", "driver": "KML" if path.suffix == ".kml" else None}
    pyogrio.raw.write(path, wkb, fields, list(columns), crs="EPSG:4326", **layer)
    return path


@pytest.fixture
def labels(tmp_path):
    return write_raster(tmp_path / "labels.tif", HALVES, nodata=0)


def test_the_command_prints_json(labels, tmp_path, capsys):
    truth = write_raster(tmp_path / "truth.tif", np.roll(HALVES, 1, axis=1))
    with pytest.raises(SystemExit, match="0"):
        main(["evaluate", str(labels), str(truth)])
    assert json.loads(capsys.readouterr().out)["accuracy"] == approx(28 / 30)


@pytest.mark.parametrize(("nodata", "pixels"), [(None, 600), (0, 540), (255, 600)])
def test_zero_is_a_class_unless_it_is_declared_nodata(labels, tmp_path, nodata, pixels):
    values = HALVES.copy()
    values[:2] = 0
    found = evaluate_files(labels, write_raster(tmp_path / "truth.tif", values, nodata))
    assert found["labelled_pixels"] == pixels


def test_float_codes_on_a_finer_grid(labels, tmp_path):
    values = np.kron(HALVES * np.float32(-10), np.ones((2, 2), np.float32))
    values[:4] = np.nan
    found = evaluate_files(labels, write_raster(tmp_path / "truth.tif", values, pixel=5))
    assert (found["accuracy"], found["labelled_pixels"]) == (1, 540)
    assert found["matches"] == {"1": "-10", "2": "-20"}


@pytest.mark.parametrize(
    ("mode", "colours", "names"),
    [
        ("L", [0, 255], ["0", "255"]),
        ("1", [0, 255], None),
        ("RGB", [(0, 0, 0), (255, 255, 255)], ["0", "255"]),
        ("RGB", [(255, 0, 0), (0, 128, 1)], ["#ff0000", "#008001"]),
        ("RGBA", [(255, 0, 0), (0, 128, 1)], ["#ff0000", "#008001"]),
        ("P", [(255, 0, 0), (0, 0, 255)], None),
    ],
)
def test_masks_saved_as_pictures(labels, tmp_path, mode, colours, names):
    Image.fromarray(np.uint8(colours)[HALVES - 1]).convert(mode).save(tmp_path / "truth.png")
    found = evaluate_files(labels, tmp_path / "truth.png")
    assert (found["accuracy"], found["labelled_pixels"]) == (1, 600)
    assert names in (None, list(found["matches"].values()))


def test_volumes_are_measured_in_millimetres(tmp_path):
    for name, depth in ("map", 3), ("truth", 5):
        voxels = np.zeros((10, 9, 8), np.uint8)
        voxels[2:8, 2:7, 1:depth] = 1
        image = nibabel.Nifti1Image(voxels, np.diag([1, 1, 2.5, 1]))
        image.to_filename(tmp_path / f"{name}.nii.gz")
    found = evaluate_files(tmp_path / "map.nii.gz", tmp_path / "truth.nii.gz")
    assert (found["truth_classes"][1]["hausdorff"], found["distance_unit"]) == (5, "mm")


def test_a_runs_unassigned_pixels_count_against_its_labels_file(tmp_path):
    mapped, confidence = HALVES.copy(), np.full(HALVES.shape, 200, np.uint8)
    mapped[:10], confidence[:5] = 0, 0
    zarr.create_array(tmp_path / "result.zarr" / "confidence", data=confidence)
    labels = write_raster(tmp_path / "labels.tif", mapped, nodata=0)
    found = evaluate_files(labels, write_raster(tmp_path / "truth.tif", HALVES))
    assert found["accuracy"] == approx(10 / 15)


@pytest.mark.parametrize(
    "columns",
    [
        {"CLASS": ["lake", "wood"], "area": [5, 5]},
        {"id": [7, 8], "kind": ["lake", "wood "]},
        {"code": [1, 2], "kind": ["lake", "wood"]},
    ],
)
def test_polygons_in_another_crs_with_an_obvious_field(labels, tmp_path, columns):
    found = evaluate_files(labels, write_features(tmp_path / "t.gpkg", [WEST, EAST], **columns))
    assert (found["labelled_pixels"], found["matches"]) == (400, {"1": "lake", "2": "wood"})
    assert found["false_edge_rate"] is None


def test_an_ambiguous_field_must_be_named(labels, tmp_path):
    truth = write_features(tmp_path / "t.gpkg", [WEST, EAST], kind=[1.0, 2.0], owner=["a", "a"])
    with pytest.raises(InputError, match=r"kind, owner.*evaluate\.field"):
        evaluate_files(labels, truth)
    assert evaluate_files(labels, truth, EvaluateParams(field="Kind"))["matches"]["2"] == "2"


def test_outlines_of_one_thing_need_a_background(labels, tmp_path):
    truth = write_features(tmp_path / "flood.gpkg", [WEST])
    with pytest.raises(InputError, match=r"evaluate\.background"):
        evaluate_files(labels, truth)
    found = evaluate_files(labels, truth, EvaluateParams(background=True))
    assert (found["accuracy"], found["labelled_pixels"]) == (1, 600)


def test_every_point_counts_and_spellings_are_merged(labels, tmp_path, caplog):
    eastings = [15, 16, 17, 250, 260, 270, 9000]
    points = shapely.points(LEFT + np.array(eastings), np.full(7, TOP - 55))
    classes = ["Lake", "lake ", "wood", "wood", "wood", "", "wood"]
    found = evaluate_files(labels, write_features(tmp_path / "t.gpkg", points, label=classes))

    assert found["confusion"]["counts"] == [[2, 0], [1, 2]]
    assert "adjusted_areas" not in found
    assert "outside the scene" in caplog.text


def test_truth_that_cannot_be_used_is_refused(labels, tmp_path):
    far = [shapely.affinity.translate(each, 50_000) for each in (WEST, EAST)]
    image = np.random.default_rng(0).random(HALVES.shape)
    for truth, message in [
        (write_raster(tmp_path / "far.tif", HALVES, left=600_000), "does not overlap"),
        (write_features(tmp_path / "far.gpkg", far, label=[1, 2]), "does not overlap"),
        (write_raster(tmp_path / "image.tif", image), "not a class map"),
        (write_raster(tmp_path / "one.tif", HALVES, nodata=1), "only one class"),
        (tmp_path / "missing.tif", "missing.tif"),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate_files(labels, truth)


@pytest.mark.skipif(not SCENES.exists(), reason="needs the real scenes")
@pytest.mark.parametrize("scene", ["landsat5_amazon", "sentinel2_amazon"])
def test_real_polygons_agree_with_their_raster(scene):
    found = evaluate_files(SCENES / scene / "truth.tif", SCENES / scene / "truth.geojson")
    assert found["accuracy"] == 1
    assert found["matches"] == json.loads((SCENES / scene / "classes.json").read_text())


@pytest.mark.parametrize("name", ["a.kml", "a.gml", "a.geojsonl", "a.sqlite"])
def test_the_class_is_found_among_a_format_s_own_fields(name, tmp_path):
    labels = write_raster(tmp_path / "labels.tif", HALVES)
    truth = write_features(
        tmp_path / name, [WEST, EAST, EAST], Name=["lake", "wood", "wood"], Shape_Area=[1, 2, 3]
    )
    assert evaluate_files(labels, truth)["matches"] == {"1": "lake", "2": "wood"}


def test_plots_on_an_undeclared_background_are_pointed_out(tmp_path, caplog):
    labels, plots = write_raster(tmp_path / "labels.tif", HALVES), HALVES.copy()
    evaluate_files(labels, write_raster(tmp_path / "from_zero.tif", HALVES - 1))
    assert not caplog.text

    plots[3:] = 0
    for name, values in ("labels.png", HALVES), ("plots.png", plots):
        Image.fromarray(values).save(tmp_path / name)
    evaluate_files(tmp_path / "labels.png", tmp_path / "plots.png")
    assert "evaluate.unlabelled=0" in caplog.text


@pytest.mark.parametrize("blank", [0, 255, -1])
def test_the_ground_around_plots_is_no_class(blank, tmp_path, caplog):
    labels, plots = write_raster(tmp_path / "labels.tif", HALVES), np.full((20, 30), blank, "i2")
    plots[2:6, 2:6], plots[9:14, 15:25] = 1, 2
    truth = write_raster(tmp_path / "plots.tif", plots)
    found = evaluate_files(labels, truth)
    assert (found["labelled_pixels"], found["accuracy"]) == (66, 1)
    assert f"pixels of {blank} are taken as not labelled" in caplog.text
    assert evaluate_files(labels, truth, EvaluateParams(background=True))["labelled_pixels"] == 600


def test_0_and_255_stay_classes_in_masks_full_maps_greys_and_pictures(tmp_path):
    labels = write_raster(tmp_path / "labels.tif", HALVES)
    objects, coast = np.zeros((2, 20, 30), np.uint8)
    objects[2:6, 2:6], objects[9:14, 15:25] = 1, 2
    coast[:, 20:], coast[:, 25:] = 1, 2
    Image.fromarray(objects).save(tmp_path / "objects.png")
    rasters = np.uint8(255) * (objects > 0), coast, np.uint8([0, 128, 255])[coast]
    truths = [write_raster(tmp_path / f"{at}.tif", each) for at, each in enumerate(rasters)]
    for pair in (*((labels, truth) for truth in truths), [tmp_path / "objects.png"] * 2):
        assert evaluate_files(*pair)["labelled_pixels"] == 600


def test_a_jpeg_serves_as_truth_only_in_black_and_white(tmp_path):
    labels = write_raster(tmp_path / "labels.tif", HALVES)
    Image.fromarray((HALVES - 1) * 255).save(tmp_path / "two.jpg")
    Image.fromarray(HALVES * 100).save(tmp_path / "greys.jpg")

    assert evaluate_files(labels, tmp_path / "two.jpg")["matches"] == {"1": "0", "2": "255"}
    with pytest.raises(InputError, match=r"greys\.jpg.*PNG"):
        evaluate_files(labels, tmp_path / "greys.jpg")


def test_spellings_of_one_class_are_one_class(tmp_path):
    labels = write_raster(tmp_path / "labels.tif", HALVES)
    spellings = ["lake", "lake", "Lake.", "ｌａｋｅ", "wood"]
    truth = write_features(tmp_path / "a.gpkg", [WEST] * 4 + [EAST], label=spellings)
    assert evaluate_files(labels, truth)["confusion"]["rows"] == ["lake", "wood"]
