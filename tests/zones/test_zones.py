import json

import numpy as np
import pyogrio
import pyproj
import pytest
import shapely
from distributed import Client
from rasterio.features import geometry_mask
from rasterio.transform import from_origin
from shapely import box

import fuzzyseg
from fuzzyseg.errors import InputError
from fuzzyseg.zones import counting
from fuzzyseg.zones.naming import name_zones
from tests.zones.conftest import (
    UTM,
    command,
    covers,
    geojson,
    in_utm,
    read_map,
    read_table,
    write_features,
    write_scene,
)


def blobs(count):
    """Overlapping polygons with holes and several parts, some across the scene's edge."""
    rng = np.random.default_rng(0)
    stars = [
        shapely.MultiPoint(rng.normal(rng.uniform(-5, 100, 2), 9, (5, 2))) for _ in range(count)
    ]
    return [star.buffer(6).difference(star.buffer(2)) for star in stars]


def pixels_by_zone(out):
    found = {}
    for row in read_table(out / "zones.csv"):
        found.setdefault(row["zone"], []).append(int(row["pixels"]))
    return found


def by_zone(scene, features, **options):
    out = scene.with_name("out")
    zones = write_features(scene.with_name("zones.geojson"), features)
    fuzzyseg.run(scene, out, 3, zones=zones, report=False, **options)
    return {zone: sum(pixels) for zone, pixels in pixels_by_zone(out).items()}


@pytest.mark.parametrize("tile", [None, 23])
def test_each_zone_counts_as_gdal_draws_it(scene, tmp_path, tile, monkeypatch):
    monkeypatch.setattr(counting, "WAITING_ROWS", 20)
    shapes = blobs(40)
    zones = geojson([({"Name": f"z{at}"}, in_utm(shape)) for at, shape in enumerate(shapes)])
    fuzzyseg.run(scene, tmp_path, 3, zones=zones, tile=tile, report=False)
    labels, found = read_map(tmp_path / "labels.tif"), pixels_by_zone(tmp_path)
    for at, shape in enumerate(shapes):
        inside = geometry_mask([shape], labels.shape, from_origin(0, 0, 1, -1), invert=True)
        assert found[f"z{at}"] == np.bincount(labels[inside], minlength=4)[1:].tolist()
    rows = read_table(tmp_path / "zones.csv")
    assert list(rows[0]) == ["zone", "class", "name", "pixels", "hectares"]
    assert all(float(row["hectares"]) == pytest.approx(int(row["pixels"]) / 100) for row in rows)


def test_neighbours_share_no_pixel_even_on_their_border(scene):
    corners = shapely.MultiPoint(np.random.default_rng(0).integers(-9, 105, (300, 2)) + 0.5)
    frame = shapely.union(corners, shapely.MultiPoint(box(-10, -10, 110, 110).exterior.coords))
    triangles = shapely.delaunay_triangles(frame).geoms
    assert (
        sum(by_zone(scene, [({}, in_utm(each)) for each in triangles], tile=40).values()) == 96**2
    )


def test_names_may_repeat_or_be_missing_and_zones_may_lie_elsewhere(scene, caplog):
    features = [
        ({"name": "isles"}, in_utm(box(0, 0, 10, 10))),
        ({"name": "lost"}, None),
        ({"name": None}, in_utm(box(0, 0, 2, 2))),
        ({"name": "isles"}, in_utm(box(5, 0, 15, 10))),
        ({"name": " "}, in_utm(box(0, 0, 3, 3))),
        ({"name": "zone 3"}, in_utm(box(500, 0, 510, 10))),
        ({"name": "well"}, in_utm(shapely.Point(4, 4))),
    ]
    expected = {"isles": 150, "zone 3 (unnamed)": 4, "zone 5": 9, "zone 3": 0, "well": 0}
    assert by_zone(scene, features) == expected
    assert "'isles', count as one zone" in caplog.text


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (
            {
                "CD_MUN": [11, 12, 13],
                "NM_MUN": ["Bonito", "Óbidos", "Bonito"],
                "UF": ["PA", "PA", "MS"],
            },
            ["Bonito (PA)", "Óbidos", "Bonito (MS)"],
        ),
        ({"name": ["Bor", "Aš", "Bor"], "code": [7, 8, 9]}, ["Bor (7)", "Aš", "Bor (9)"]),
        (
            {"id": [1, 2, 3], "GEN": ["Rügen", "Kiel", "Ru\u0308gen"], "km2": [0.5, 2.5, 1.5]},
            ["Rügen", "Kiel"],
        ),
        ({"crop": ["rye", "oats", "rye"], "parcel_id": [4, 5, 6]}, ["4", "5", "6"]),
        (
            {"ADM1_EN": ["Lac"] * 3, "ADM2_PCODE": ["T1", "T2", "T3"], "ADM2_EN": list("abc")},
            list("abc"),
        ),
    ],
    ids=["namesakes", "namesakes by code", "islands", "parcels", "levels"],
)
def test_zones_are_named_from_an_agencys_fields(fields, expected):
    columns = {title: np.array(cells) for title, cells in fields.items()}
    assert list(dict.fromkeys(name_zones(columns, [1, 2, 3], None, "")[0])) == expected


def test_namesakes_are_apart_unless_their_field_is_asked_for(scene):
    features = [
        ({"nome": "Bonito", "uf": uf}, in_utm(box(x, 0, x + 2, 2)))
        for uf, x in [("PA", 0), ("MS", 5)]
    ]
    features += [({"nome": "Belém", "uf": "PA"}, in_utm(box(10, 0, 13, 3)))]
    assert by_zone(scene, features) == {"Bonito (PA)": 4, "Bonito (MS)": 4, "Belém": 9}
    assert by_zone(scene, features, zone_field="nome") == {"Bonito": 8, "Belém": 9}


def test_the_name_field_can_be_picked_or_found(scene):
    fields = [{"NAME_0": "Chad", "NAME_1": "007", "plot": 12}, {"NAME_0": "Chad", "NAME_1": "Lac"}]
    features = [(each, in_utm(box(0, 0, 2, 2))) for each in fields]
    assert list(by_zone(scene, features)) == ["007", "Lac"]
    assert list(by_zone(scene, features, zone_field="Plot")) == ["12", "zone 2"]
    with pytest.raises(InputError, match="NAME_0, NAME_1, plot"):
        by_zone(scene, features, zone_field="owner")


@pytest.mark.parametrize(
    ("shape", "message"), [(box(500, 0, 510, 10), "lies on the"), (shapely.Point(4, 4), "Buffer")]
)
def test_useless_zones_are_refused_before_the_work(scene, shape, message):
    with pytest.raises(InputError, match=message):
        by_zone(scene, [({}, in_utm(shape))])
    assert not scene.with_name("out").exists()


def test_hectares_are_those_on_the_ellipsoid_whatever_the_crs(tmp_path):
    degrees = from_origin(14, 62, 0.02, 0.02)
    scene = write_scene(tmp_path / "scene.tif", covers(), crs="EPSG:4326", transform=degrees)
    outlines = [box(14.2, north - 0.4, 15.6, north).segmentize(0.01) for north in (61.9, 60.7)]
    to_utm = pyproj.Transformer.from_crs(4326, UTM, always_xy=True).transform
    zones = geojson([({}, shapely.transform(o, to_utm, interleaved=False)) for o in outlines])
    metrics = fuzzyseg.run(scene, tmp_path, 3, zones=zones, tile=40, report=False)
    for zone, outline in zip(metrics["zones"]["largest"], outlines, strict=True):
        square_metres = pyproj.Geod(ellps="WGS84").geometry_area_perimeter(outline)[0]
        assert sum(zone["hectares"]) == pytest.approx(square_metres / 1e4, rel=1e-5)


def test_names_stay_text_in_the_table_and_the_page(scene, tmp_path):
    names = ["=1+1", '<script>a</script>, "b"', "São\nTomé"]
    features = [({"name": name}, in_utm(box(0, 0, 50, 50))) for name in names]
    zones = write_features(tmp_path / "zones.geojson", features)
    command("run", scene, "--out", tmp_path / "out", "--classes", 3, "--zones", zones)
    assert list(pixels_by_zone(tmp_path / "out")) == ["'=1+1", names[1], "São Tomé"]
    page = (tmp_path / "out" / "report.html").read_text()
    assert "&lt;script&gt;a" in page and "<script>a" not in page


def test_a_result_in_memory_sums_by_zone_without_a_crs(tmp_path):
    image = covers() + np.random.default_rng(0).normal(0, 0.05, (96, 96))
    fuzzyseg.segment(image, 3).save(tmp_path, zones=[box(10, 0, 20, 10)])
    rows = [list(row.values()) for row in read_table(tmp_path / "zones.csv")]
    assert rows == [
        ["zone 1", f"{at}", f"class {at}", f"{n}", ""] for at, n in [(1, 60), (2, 40), (3, 0)]
    ]


def test_a_cluster_writes_the_same_tables(scene, tmp_path):
    later = write_scene(tmp_path / "later.tif", np.minimum(covers(), covers().T), seed=1)
    options = {"zones": list(in_utm(blobs(10))), "report": False}
    fuzzyseg.change(scene, later, tmp_path / "here", 3, **options)
    private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=1, threads_per_worker=1, **private):
        fuzzyseg.change(scene, later, tmp_path / "there", 3, tile=48, **options)
    for name in ("zones.csv", "transitions.csv"):
        assert read_table(tmp_path / "there" / name) == read_table(tmp_path / "here" / name)


def test_a_dataset_follows_its_zones_and_charts_them(tmp_path):
    scenes, out = tmp_path / "scenes", tmp_path / "out"
    scenes.mkdir()
    cleared = covers()
    cleared[10:30, 20:40] = 3
    write_scene(scenes / "2023-05-01.tif", covers())
    write_scene(scenes / "2024-05-01.tif", cleared, seed=1, gain=1.08)
    zones = write_features(tmp_path / "z.geojson", [({"name": "<b>"}, in_utm(box(16, 0, 64, 48)))])
    arguments = "reprocess", scenes, "--out", out, "--classes", 3, "--set", "output.report=false"
    command(*arguments, "--zones", zones)
    rows = read_table(out / "summary-zones.csv")
    assert [row["date"] for row in rows] == ["2023-05-01"] * 3 + ["2024-05-01"] * 3
    assert [int(row["pixels"]) for row in rows] == pytest.approx([0, 2304, 0, 0, 1904, 400], abs=4)
    assert "<h3>&lt;b&gt;</h3><svg" in (out / "summary.html").read_text()

    write_features(zones, [({"name": "elsewhere"}, in_utm(box(500, 0, 510, 10)))])
    command(*arguments, "--zones", zones)
    assert {row["zone"] for row in read_table(out / "summary-zones.csv")} == {"elsewhere"}
    command(*arguments)
    assert not list(out.rglob("*zones.csv"))
    assert "zones" not in json.loads((out / "2023-05-01" / "metrics.json").read_text())


@pytest.mark.parametrize("encoding", ["UTF-8", "ISO-8859-1"])
def test_accents_survive_a_shapefile_without_its_code_page(scene, tmp_path, encoding):
    path, shapes = tmp_path / "zones.shp", shapely.to_wkb([in_utm(box(0, 0, 9, 9))])
    layer = {"geometry_type": "Polygon", "crs": UTM, "encoding": encoding}
    pyogrio.raw.write(path, shapes, [np.array(["São João"], object)], ["name"], **layer)
    path.with_suffix(".cpg").unlink()
    fuzzyseg.run(scene, tmp_path / "out", 3, zones=path, report=False)
    assert list(pixels_by_zone(tmp_path / "out")) == ["São João"]
