"""The share of each cause of unmapped pixels."""

import json

import numpy as np
import pytest
import rasterio

import fuzzyseg
from fuzzyseg.evaluate.coverage import describe_coverage
from tests.products.downloads import SIDE, cloud, s2_numbers, safe, scl, write


@pytest.mark.parametrize("downsample", [1, 2])
def test_cloud_is_told_from_missing_imagery_and_from_ground_outside(tmp_path, downsample):
    """Two granules with a gap of 12 columns, under an area that lacks one corner."""
    for day, hidden in (("20230701", cloud(0, 0, 18)), ("20230711", cloud(6, 6, 18))):
        safe(tmp_path / "in", day, hidden)
        safe(tmp_path / "in", day, tile="T33TWK", west=500_600)
    ring = np.array([(0, 0), (108, 0), (108, 24), (84, 24), (84, 48), (0, 48), (0, 0)])
    area = {"type": "Polygon", "coordinates": [(ring * (10, -10) + (500_000, 5_000_000)).tolist()]}
    (tmp_path / "area.json").write_text(json.dumps(area))
    settings = {"area": tmp_path / "area.json", "downsample": downsample, "report": False}
    fuzzyseg.run(tmp_path / "in", tmp_path / "map", classes=3, **settings)

    metrics = json.loads((tmp_path / "map/metrics.json").read_text())
    pixels = {"outside the area": 24 * 24, "cloud or shadow": 12 * 12, "nodata or fill": 12 * SIDE}
    expected = {cause: count / (108 * SIDE) for cause, count in pixels.items()}
    assert metrics["unmapped"]["causes_of_no_data"] == pytest.approx(expected)
    (sentence,) = describe_coverage(metrics)
    assert sentence.startswith(
        "Not mapped: 15.6% of the area, as 3.1% is cloud or shadow and 12.5%"
    )


def test_a_plain_file_with_a_quality_band_tells_cloud_from_nodata(tmp_path):
    bands = np.array([s2_numbers("red"), s2_numbers("nir"), scl(cloud(0, 0, 12))], "uint16")
    bands[:, -6:] = 0
    write(tmp_path / "stack.tif", bands, nodata=0)
    with rasterio.open(tmp_path / "stack.tif", "r+") as file:
        file.descriptions = "red", "nir", "SCL"
    fuzzyseg.run(tmp_path / "stack.tif", tmp_path / "map", classes=3, report=False)
    unmapped = json.loads((tmp_path / "map/metrics.json").read_text())["unmapped"]
    expected = {"flagged by a quality layer": 1 / 16, "nodata or fill": 1 / 8}
    assert unmapped["causes_of_no_data"] == expected
