"""Clipping to a district, and picking it out of a national file."""

import numpy as np
import pyogrio
import pyproj
import pytest
import rasterio
import shapely
from rasterio.features import geometry_mask

from fuzzyseg.errors import InputError
from fuzzyseg.io import open_mosaic
from fuzzyseg.io.products.area import search_area
from fuzzyseg.io.vector_files import read_vector_file
from fuzzyseg.params.input import InputParams

TRANSFORM = rasterio.Affine(10, 0, 500_000, 0, -10, 5_000_000)
DISTRICTS = [
    ("Pará", "Santarém", 11, shapely.Point(500_303, 4_999_604).buffer(151)),
    ("Pará", "Prainha", 12, shapely.box(500_600, 4_999_500, 501_000, 4_999_900)),
    ("Amapá", "Prainha", 21, shapely.box(600_000, 4_900_000, 601_000, 4_901_000)),
    ("Amapá", "Amapá", 22, shapely.box(610_000, 4_900_000, 611_000, 4_901_000)),
]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    profile = {"width": 80, "height": 70, "count": 1, "dtype": "uint16", "crs": 32633}
    with rasterio.open("scene.tif", "w", transform=TRANSFORM, **profile) as file:
        file.write(np.arange(1, 5601, dtype="uint16").reshape(1, 70, 80))
    states, names, codes, shapes = zip(*DISTRICTS, strict=True)
    to_degrees = pyproj.Transformer.from_crs(32633, 4326, always_xy=True).transform
    shapes = shapely.transform(shapes, lambda at: np.column_stack(to_degrees(*at.T)))
    columns = [np.array(states, object), np.array(names, object), np.array(codes)]
    for name in ("gadm.gpkg", "gadm.shp"):
        pyogrio.raw.write(
            name,
            shapely.to_wkb(shapes),
            columns,
            ["NAME_1", "NAME_2", "code"],
            geometry_type="Polygon",
            crs="EPSG:4326",
        )


def test_the_mosaic_is_cropped_and_masked_to_the_district():
    mosaic = open_mosaic(["scene.tif"], InputParams(area="gadm.shp|Santarém"))
    inside = geometry_mask([DISTRICTS[0][3]], (70, 80), TRANSFORM, invert=True)
    block = mosaic.read(mosaic.grid.box)
    assert block.values[0][block.valid].tolist() == (np.flatnonzero(inside) + 1).tolist()
    assert mosaic.grid.shape == (1, 31, 31) and mosaic.grid.transform[2::3] == (500_150, 4_999_760)
    assert not mosaic.notes


@pytest.mark.parametrize(
    ("choice", "codes"),
    [
        ("|santarem", [11]),
        ("|12", [12]),
        ("|Pará", [11, 12]),
        ("|Pará|Prainha", [12]),
        ("|name_2=Amapá", [22]),
        ("|layername=gadm|code=21", [21]),
        ("|layername=gadm|subset=\"NAME_1\" || NAME_2 = 'AmapáPrainha'", [21]),
    ],
)
def test_features_are_picked_by_any_value(choice, codes):
    assert read_vector_file(f"gadm.gpkg{choice}").columns["code"].tolist() == codes


@pytest.mark.parametrize(
    ("area", "message"),
    [
        ("gadm.shp|Santaren", "Some that it has: Santarém"),
        ("gadm.shp|Amapá", r"NAME_1=Amapá' \(2\), .*NAME_2=Amapá' \(1\)"),
        ("gadm.shp|town=Amapá", "Its fields are: NAME_1, NAME_2, code"),
        ("gadm.shp|subset=code = 5", "passes the filter"),
        ("gadm.shp|subset=code = = 5", "gadm.shp"),
        ("gadm.shp|22", "no polygon on the scene"),
        ("scene.tif", "takes polygons"),
    ],
)
def test_a_wrong_or_ambiguous_choice_is_refused(area, message):
    with pytest.raises(InputError, match=message):
        open_mosaic(["scene.tif"], InputParams(area=area))


@pytest.mark.parametrize(
    ("area", "note"), [("gadm.shp|12", "reaches only 50%"), ("gadm.shp", "all 2 of the polygons")]
)
def test_a_note_says_when_the_map_is_not_of_one_whole_district(area, note):
    assert note in open_mosaic(["scene.tif"], InputParams(area=area)).notes[0]


def test_a_search_covers_only_the_district():
    west, south, east, north = search_area(InputParams(area="gadm.shp|Santarém"))
    assert 15 < west < east < 15.01 and 45.14 < south < north < 45.16
