"""STAC as files, as a static catalogue and as an API, and products in a bucket."""

import json
import os
import shutil

import numpy as np
import pyproj
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal

import fuzzyseg
from fuzzyseg.errors import InputError
from fuzzyseg.io import as_mosaic, open_mosaic, remote
from fuzzyseg.io.locations import Unreachable
from fuzzyseg.params.input import InputParams
from tests.io.test_remote import bucket, local_only, serving  # noqa: F401
from tests.products import downloads as made
from tests.products.downloads import COVER, S2_LAND, cloud, expected, values_of
from tests.products.test_downloads import SIX, labels, packed, run

SKIES = {f"2023070{n}": ~cloud(0, 12 * (n - 1), 12) for n in (1, 2, 3, 4)}
SKIES["20230801"] = ~cloud(36, 0, 12)
"""Each date sees one square that no other does."""
JULY = np.all(list(SKIES.values())[:4], axis=0)
ALL = np.all(list(SKIES.values()), axis=0)


def save(path, document):
    made.text(path, json.dumps(document))
    return path


def check(inputs, hidden, **params):
    mosaic = open_mosaic(inputs, InputParams(**params))
    assert_allclose(values_of(mosaic), expected(SIX, hidden), atol=1e-6)
    return mosaic


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("stac")


@pytest.fixture(scope="module")
def items(folder):
    """Every other one has had its offset removed, and says so."""
    return [made.cogs(folder, day, SKIES[day], 1000 * (n % 2)) for n, day in enumerate(SKIES)]


@pytest.fixture(scope="module")
def api(folder, items):
    with serving("-m", "tests.products.stac_server", folder) as address:
        served = json.dumps(items).replace('"href": "', f'"href": "http://{address}/files/')
        (folder / "items.json").write_text(served)
        yield f"http://{address}"


def test_an_item_and_a_saved_search(folder, items):
    assert check([save(folder / "one.json", items[0])], SKIES["20230701"]).date.day == 1
    search = save(folder / "search.geojson", {"type": "FeatureCollection", "features": items})
    check([search], ALL)
    check([search], JULY, dates="2023-07")
    for params in {"cloud_cover": 50}, {"bbox": "16,45,17,46"}, {"collection": "landsat"}:
        with pytest.raises(InputError, match="None of the 5 STAC items"):
            open_mosaic([search], InputParams(**params))


def test_a_static_catalogue(tmp_path, folder, items, api):
    def node(kind, rel, hrefs):
        links = [{"rel": rel, "href": href} for href in hrefs]
        return {"type": kind, "stac_version": "1.0.0", "id": "sentinel-2-l2a", "links": links}

    for item in items:
        moved = json.dumps(item).replace('"href": "', '"href": "../../')
        made.text(folder / f"static/s2/{item['id']}.json", moved)
    hrefs = [f"./{item['id']}.json" for item in items]
    save(folder / "static/s2/collection.json", node("Collection", "item", hrefs))
    root = save(folder / "static/catalog.json", node("Catalog", "child", ["s2/collection.json"]))

    for given in (root, root.parent, f"{api}/files/static/catalog.json"):
        check([given], ALL)
    (folder / f"static/s2/{items[2]['id']}.json").unlink()
    with pytest.raises(InputError, match=r"20230703.*does not exist"):
        open_mosaic([root])


@pytest.mark.parametrize(
    ("address", "params"),
    [
        ("api", {"collection": "sentinel-2-l2a", "dates": "2023-07"}),
        ("get", {"collection": "sentinel-2-l2a", "dates": "2023-07"}),
        ("flaky/collections/sentinel-2-l2a", {"dates": "2023-07"}),
        ("api/collections/sentinel-2-l2a/items", {"dates": "2023-07"}),
        ("api/search?collections=sentinel-2-l2a&datetime=2023-07-01/2023-07-31", {}),
    ],
)
def test_a_search_is_read_to_its_last_page(api, address, params):
    check([f"{api}/{address}"], JULY, **params)


@pytest.mark.parametrize(
    ("dates", "hidden"), [("../2023-07", JULY), ("2023-08/..", SKIES["20230801"])]
)
def test_a_period_may_be_open_at_either_end(api, dates, hidden):
    check([f"{api}/api/search"], hidden, dates=dates)


def test_the_area_is_searched_and_cropped_to(api, folder, tmp_path):
    to_degrees = pyproj.Transformer.from_crs(32633, 4326, always_xy=True).transform_bounds
    bbox = to_degrees(500_125, 4_999_885, 500_355, 4_999_995)
    mask = tmp_path / "farm.geojson"
    mask.write_text(shapely.to_geojson(shapely.box(*bbox)))
    collection, query = f"{api}/api/collections/sentinel-2-l2a", ",".join(map(str, bbox))

    for url, params, part in [
        (collection, {"bbox": bbox}, np.s_[:]),
        (f"{api}/api/search?bbox={query}", {}, np.s_[:]),
        (collection, {"mask": mask}, np.s_[:, :12, 12:36]),
    ]:
        found = values_of(open_mosaic([url], InputParams(**params)))[part]
        assert_allclose(found[:, 1:-1, 1:-1], expected(SIX)[:, 1:11, 13:35], atol=1e-6)
        asked = json.loads((folder / "queries").read_text().splitlines()[-1])
        assert_allclose(np.array(asked["bbox"].split(","), float), bbox)


@pytest.mark.parametrize(
    ("address", "error", "cause"),
    [
        ("down/search", Unreachable, "answers 502"),
        ("cut/search", InputError, "truncated"),
        ("loop/search", InputError, "same page"),
        ("huge/search", InputError, "more than 5,000"),
        ("api/search?collections=other", InputError, "finds no item"),
        ("api/collections/other", InputError, "404"),
        ("api", InputError, "input.collection"),
    ],
)
def test_a_failed_search_maps_nothing(api, address, error, cause):
    with pytest.raises(error, match=cause):
        open_mosaic([f"{api}/{address}"])


def test_an_image_whose_address_has_no_suffix(api, folder):
    made.write(folder / "download", COVER.astype("uint8") + 1)
    assert_array_equal(values_of(open_mosaic([f"{api}/files/download"]))[0], COVER + 1)


def test_broken_documents(tmp_path, items):
    os.truncate(save(tmp_path / "cut.json", items[0]), 200)
    with pytest.raises(InputError, match=r"cut\.json is truncated"):
        open_mosaic([tmp_path / "cut.json"])
    with pytest.raises(InputError, match=r"B02\.tif"):
        open_mosaic([save(tmp_path / "moved.json", items[0])])
    with pytest.raises(InputError, match="malformed"):
        open_mosaic([save(tmp_path / "odd.json", items[0] | {"assets": {"red": {}}})])


def test_items_in_two_utm_zones(tmp_path):
    x, y = pyproj.Transformer.from_crs(32633, 32634, always_xy=True).transform(735_800, 5_000_000)
    items = [
        made.cogs(tmp_path, "20230701", west=735_000),
        made.cogs(tmp_path, "20230702", west=735_000),
        made.cogs(tmp_path, "20230703", tile="34TCQ", crs="EPSG:32634", west=x, north=y),
    ]
    result = fuzzyseg.segment(save(tmp_path / "items.json", items), classes=3)
    assert result.labels.shape[1] > 120
    assert_allclose(np.bincount(result.labels.ravel())[1:], 2 * np.bincount(COVER.ravel()), 0.03)


def test_an_item_of_no_known_product(tmp_path):
    assets = {}
    for name in ("nir", "red"):
        made.write(tmp_path / f"{name}.tif", made.s2_numbers(name, 500, cloud()))
        band = {"eo:common_name": name, "raster:scale": 1e-4, "raster:offset": -0.05}
        assets[f"x-{name}"] = {"href": f"./{name}.tif", "nodata": 6500, "bands": [band]}
    assets["angle"] = {"href": "./absent.tif", "bands": [{"name": "angle"}]}
    item = {"type": "Feature", "stac_version": "1.1.0", "id": "a", "assets": assets}
    mosaic = open_mosaic([save(tmp_path / "a.json", item)])
    assert_allclose(values_of(mosaic), expected(("red", "nir"), cloud()), atol=1e-6)
    assert any(note.startswith("Clouds stay") for note in mosaic.notes)


def test_reprocess_takes_a_search(api, tmp_path):
    assert run("reprocess", f"{api}/api/search", "--out", tmp_path, "--classes", 3) == 0
    found = labels(tmp_path / "S2B_33TVK_20230702_0_L2A/labels.tif")
    assert_array_equal(found, np.where(SKIES["20230702"], 0, COVER + 1))


@pytest.fixture(scope="module")
def uploaded(bucket, tmp_path_factory):  # noqa: F811
    folder = tmp_path_factory.mktemp("bucket")
    safe = made.safe(folder / "unpacked", hidden=cloud())
    packed(safe, "zip", folder / "packed")
    bucket.put(str(folder), "scenes/products", recursive=True)
    shutil.rmtree(folder)
    return safe.name


@pytest.mark.parametrize("given", ["unpacked/{}", "unpacked/{}/MTD_MSIL2A.xml", "pack*/*.zip"])
def test_a_product_in_a_bucket(uploaded, given):
    mosaic = open_mosaic([f"s3://scenes/products/{given.format(uploaded)}"])
    assert_allclose(values_of(mosaic), expected(S2_LAND, cloud()), atol=1e-6)


@pytest.mark.parametrize("way", ["profile", "services", "host", "host with scheme"])
def test_each_way_to_name_the_server(uploaded, way, tmp_path, monkeypatch):
    url = os.environ["AWS_ENDPOINT_URL"]
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    nested = f"services = own\n[services own]\ns3 =\n  endpoint_url = {url}"
    settings = {"profile": f"endpoint_url = {url}", "services": nested}.get(way, "")
    (tmp_path / "config").write_text(f"[profile work]\n{settings}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "work")
    if way == "host":
        monkeypatch.setenv("AWS_HTTPS", "NO")
    if "host" in way:
        monkeypatch.setenv("AWS_S3_ENDPOINT", url.removeprefix("http://" * (way == "host")))
    # Before any request, which would otherwise leave this machine.
    assert remote.s3_endpoint() == url

    mosaic = open_mosaic(["s3://scenes/products/unpacked"], InputParams(bands="red"))
    assert_allclose(values_of(mosaic), expected(["red"], cloud()), atol=1e-6)


def test_the_requester_pays_for_every_request(folder, api, monkeypatch):
    """The test server takes `paid` for a bucket that refuses anyone else."""
    made.write(folder / "paid.tif", COVER.astype("uint8") + 1)
    for key in [key for key in os.environ if key.startswith("AWS_")]:
        monkeypatch.delenv(key)
    monkeypatch.setenv("AWS_ENDPOINT_URL", api)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "testing")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
    url = "s3://paid/paid.tif"
    with pytest.raises(PermissionError):
        remote.filesystem(url).cat_file(url)

    monkeypatch.setenv("AWS_REQUEST_PAYER", "requester")
    assert remote.filesystem(url).cat_file(url) == (folder / "paid.tif").read_bytes()
    assert_array_equal(values_of(open_mosaic([url]))[0], COVER + 1)


def test_landsat_items_of_reflectance_and_temperature_are_one_scene(tmp_path):
    root = made.landsat(tmp_path, hidden=cloud())
    items = [
        {
            "type": "Feature",
            "id": f"{root.name}_{kind}",
            "properties": {"datetime": "2023-08-05"},
            "assets": {
                file.name: {"href": file.as_uri()}
                for file in (*root.glob(f"*_{kind}_*.TIF"), *root.glob("*QA_PIXEL.TIF"))
            },
        }
        for kind in ("ST", "SR")
    ]
    search = save(tmp_path / "items.json", items)
    mosaic = open_mosaic([search], InputParams(bands="red,thermal"))
    assert mosaic.band_names == ("red", "lwir11") and str(search) in mosaic.sources
    assert_allclose(values_of(mosaic)[:1], expected(["red"], cloud()), atol=4e-5)


def test_pystac_objects_are_inputs(tmp_path):
    import pystac

    items = []
    for day, hidden in (("20230701", cloud()), ("20230711", cloud(6, 6))):
        document = made.cogs(tmp_path, day, hidden)
        items.append(pystac.Item.from_dict(document, href=str(tmp_path / f"{day}.json")))
    catalogue = pystac.Catalog("all", "Two dates")
    catalogue.add_items([item.clone() for item in items])

    assert_array_equal(fuzzyseg.segment(items[0], 3).labels == 0, cloud())
    for given in (items, pystac.ItemCollection(items), catalogue):
        assert_array_equal(np.isnan(values_of(as_mosaic(given))[0]), cloud() & cloud(6, 6))
    assert fuzzyseg.run(items, tmp_path / "map", 3)["pixels"] == 48**2 - 12**2
