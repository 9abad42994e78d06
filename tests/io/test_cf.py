"""Georeferencing from CF metadata and from the cubes of STAC libraries, checked with pyproj."""

import dask.array
import netCDF4
import numpy as np
import pyproj
import pytest
import rasterio
import rioxarray
import xarray
import zarr
from numpy.testing import assert_allclose, assert_array_equal

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.area import pixel_hectares, voxel_millilitres
from fuzzyseg.geometry.georeference import WGS84, reproject, to_map
from fuzzyseg.io import as_mosaic, like_input, open_mosaic
from fuzzyseg.params.input import InputParams

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")

ROWS, COLUMNS = np.arange(30), np.arange(40)
VALUES = np.random.default_rng(0).random((30, 40)).astype("float32")
LAMBERT = "+proj=lcc +lat_1=25 +lat_2=60 +lat_0=42.5 +lon_0=-100 +ellps=WGS84"
HEIGHT = 35_786_023.0
GEOSTATIONARY = f"+proj=geos +h={HEIGHT} +lon_0=-75 +sweep=x +ellps=GRS80"
ROTATED = "+proj=ob_tran +o_proj=longlat +o_lat_p=39.25 +o_lon_p=0 +lon_0=18 +ellps=WGS84"


def mapping(proj, **changes):
    return {k: v for k, v in pyproj.CRS(proj).to_cf().items() if k != "crs_wkt"} | changes


def dataset(x, y, units, grid_mapping, link=True):
    axes = {
        "nj": ("nj", y, {"units": units, "standard_name": "projection_y_coordinate"}),
        "ni": ("ni", x, {"units": units, "standard_name": "projection_x_coordinate"}),
    }
    variable = ("nj", "ni"), VALUES, {"grid_mapping": "projection"} if link else {}
    return xarray.Dataset({"v": variable, "projection": ((), 0, grid_mapping)}, axes)


def degrees(proj, x, y):
    return pyproj.Transformer.from_crs(proj, 4326, always_xy=True).transform(*np.meshgrid(x, y))


def centres(grid):
    pixels = np.meshgrid(COLUMNS + 0.5, ROWS + 0.5)
    return reproject(to_map(grid, pixels), grid.crs, WGS84)


def saved(data, path):
    data.to_netcdf(path) if path.suffix == ".nc" else data.to_zarr(path, consolidated=False)
    return open_mosaic([path])


KILOMETRES = 3.0 * COLUMNS - 700, -100 - 3.0 * ROWS
PROJECTED = {
    "km": (*KILOMETRES, "km", mapping(LAMBERT), LAMBERT, 1000),
    "km, with a CRS in metres": (*KILOMETRES, "km", pyproj.CRS(LAMBERT).to_cf(), LAMBERT, 1000),
    "a false origin in km": (
        *KILOMETRES,
        "kilometers",
        mapping(LAMBERT, false_easting=500.0),
        f"{LAMBERT} +x_0=500000",
        1000,
    ),
    "scan angles": (
        5.6e-5 * COLUMNS - 0.02,
        0.09 - 5.6e-5 * ROWS,
        "rad",
        mapping(GEOSTATIONARY),
        GEOSTATIONARY,
        HEIGHT,
    ),
    "a rotated pole": (0.1 * COLUMNS - 9, 5 - 0.1 * ROWS, "degrees", mapping(ROTATED), ROTATED, 1),
}


@pytest.mark.parametrize("case", PROJECTED)
@pytest.mark.parametrize("store", ["a.nc", "a.zarr"])
def test_axes_in_any_unit_give_the_place_and_the_area(case, store, tmp_path):
    x, y, units, grid_mapping, proj, factor = PROJECTED[case]

    grid = saved(dataset(x, y, units, grid_mapping, link=store == "a.nc"), tmp_path / store).grid

    assert_allclose(centres(grid), degrees(proj, x * factor, y * factor), rtol=0, atol=1e-7)
    edges = ((axis[0] + (axis[1] - axis[0]) * np.array([-0.5, 0.5])) * factor for axis in (x, y))
    corners = (np.ravel(angle)[[0, 1, 3, 2]] for angle in degrees(proj, *edges))
    area, _ = pyproj.Geod(ellps="WGS84").polygon_area_perimeter(*corners)
    assert pixel_hectares(grid, grid.box)[0, 0, 0] == pytest.approx(abs(area) / 1e4, rel=1e-4)


@pytest.mark.parametrize("case", ["km", "scan angles"])
def test_labels_are_saved_in_the_place_of_their_input(case, tmp_path):
    x, y, units, grid_mapping, proj, factor = PROJECTED[case]
    image = dataset(x, y, units, grid_mapping).rename(ni="x", nj="y")

    labels = like_input(image, np.ones((30, 40), np.uint8), as_mosaic(image).grid)
    labels.rio.to_raster(tmp_path / "labels.tif")

    assert_allclose(labels.x, x if units == "km" else x * HEIGHT)
    for grid in (open_mosaic([tmp_path / "labels.tif"]).grid, as_mosaic(labels).grid):
        assert_allclose(centres(grid), degrees(proj, x * factor, y * factor), rtol=0, atol=1e-6)
    with rasterio.open(tmp_path / "labels.tif") as file:
        assert file.nodata == 0


def test_lazy_labels_stay_uncomputed():
    def refuse(block):
        raise AssertionError("computed")

    image = dataset(*PROJECTED["km"][:4])
    values = dask.array.zeros((30, 40), dtype=np.uint8)
    values = values.map_blocks(refuse, meta=np.zeros((0, 0), np.uint8))
    assert like_input(image, values, as_mosaic(image).grid).data is values


@pytest.mark.parametrize(("first", "west"), [(358.05, -2), (178.05, 178), (-1.95, -2)])
@pytest.mark.parametrize("units", ["degree_east", "degreesE", None])
def test_longitudes_that_start_again_are_one_axis(first, west, units):
    longitudes = first + 0.1 * COLUMNS
    longitudes = longitudes % 360 if first > 180 else (longitudes + 180) % 360 - 180
    coords = {"lat": 50 - 0.1 * ROWS, "lon": ("lon", longitudes, {"units": units} if units else {})}

    grid = as_mosaic(xarray.DataArray(VALUES, coords, ("lat", "lon"))).grid

    assert "4326" in grid.crs
    assert grid.transform == pytest.approx((0.1, 0, west, 0, -0.1, 50.05))


def swath(longitudes, latitudes, **more):
    dims = "line", "pixel"
    places = {
        "XLONG": (dims, longitudes, {"units": "degree_east"}),
        "XLAT": (dims, latitudes, {"units": "degree_north"}),
    }
    return xarray.Dataset({"v": (dims, VALUES), **places, **more})


def test_a_longitude_and_latitude_for_each_pixel(tmp_path):
    regular = np.meshgrid((179 + 0.05 * COLUMNS + 180) % 360 - 180, 10 - 0.05 * ROWS)
    conic = degrees(LAMBERT, 30_000.0 * COLUMNS, -30_000.0 * ROWS)

    plain = saved(swath(*regular), tmp_path / "a.nc")
    projected = saved(swath(*conic, crs=((), 0, mapping(LAMBERT))), tmp_path / "b.nc")
    curved = saved(swath(*conic), tmp_path / "c.nc")
    scattered = saved(swath(VALUES * 9, VALUES[::-1] * 9), tmp_path / "d.nc")

    assert plain.band_names == ("v",)
    assert plain.grid.transform == pytest.approx((0.05, 0, 178.975, 0, -0.05, 10.025))
    assert projected.grid.transform == pytest.approx((3e4, 0, -15e3, 0, -3e4, 15e3))
    assert_allclose(centres(curved.grid), conic, rtol=0, atol=0.1)
    assert scattered.grid.crs is None and "no georeferencing" in scattered.notes[0]


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_control_points_from_rioxarray(write):
    points = [
        rasterio.control.GroundControlPoint(row, column, 5 + column / 10, 50 - row / 10)
        for row, column in ((0, 0), (30, 0), (0, 40), (30, 40))
    ]
    path = write("a.tif", VALUES, crs="EPSG:4326", transform=None, gcps=points)
    with rioxarray.open_rasterio(path) as array:
        assert as_mosaic(array).grid.gcps == open_mosaic([path]).grid.gcps
        cut = as_mosaic(array[:, 5:, 10:])
        assert not cut.grid.gcps and "no georeferencing" in cut.notes[0]


def test_a_broken_grid_mapping_is_named():
    image = dataset(*KILOMETRES, "km", {"grid_mapping_name": "lambert_conformal_conic"})
    with pytest.raises(InputError, match=r"grid mapping.*incomplete"):
        as_mosaic(image)


def test_groups_find_their_axes_and_mapping_elsewhere(tmp_path, pixels):
    path = tmp_path / "a.nc"
    dataset(*PROJECTED["km"][:4]).drop_vars("v").to_netcdf(path)
    with netCDF4.Dataset(path, "a") as file:
        for group, name, link in (("a/b", "v", "projection"), ("c", "v", "../projection")):
            variable = file.createGroup(group).createVariable(name, "f4", ("nj", "ni"))
            variable[:], variable.grid_mapping = VALUES + len(group), link

    mosaic = open_mosaic([path])

    assert sorted(mosaic.band_names) == ["a/b/v", "c/v"]
    assert mosaic.grid.transform == (3000, 0, -701_500, 0, -3000, -98_500)
    assert_array_equal(pixels(open_mosaic([path], InputParams(variables="/c/v"))), VALUES + 1)


def test_longitudes_in_a_group_to_one_side(tmp_path):
    whole = swath(*np.meshgrid(5 + 0.1 * COLUMNS, 9 - 0.1 * ROWS))
    groups = {"geophysical_data": whole[["v"]], "navigation_data": whole[["XLONG", "XLAT"]]}
    tree = xarray.DataTree.from_dict(groups)

    for mosaic in (as_mosaic(tree), saved(tree, tmp_path / "a.nc")):
        assert mosaic.grid.transform == pytest.approx((0.1, 0, 4.95, 0, -0.1, 9.05))


def test_a_table_of_stations_is_no_image():
    with pytest.raises(InputError, match="table of stations"):
        as_mosaic(xarray.Dataset({"rain": ("station", np.ones(50))}))


@pytest.mark.parametrize("offset", [0, 0.5])
@pytest.mark.parametrize("keeps_attributes", [True, False])
def test_stackstac_cubes_labelled_by_corners_or_centres(offset, keeps_attributes):
    transform = rasterio.Affine(10, 0, 500_000, 0, -10, 5_000_000)
    coords = {"y": 5e6 - 10 * (ROWS + offset), "x": 5e5 + 10 * (COLUMNS + offset), "epsg": 32633}
    attributes = {"crs": "epsg:32633", "transform": transform} if keeps_attributes else {}
    cube = xarray.DataArray(VALUES, coords, ("y", "x"), attrs=attributes)[3:, 5:]

    grid = as_mosaic(cube).grid
    labels = like_input(cube, np.ones(cube.shape, np.uint8), grid)

    assert grid.transform == (10, 0, 500_050, 0, -10, 4_999_970) == labels.rio.transform()[:6]
    assert labels.rio.crs == 32633 and as_mosaic(labels).grid.transform == grid.transform


@pytest.mark.parametrize("crs", [32633, 4326])
def test_odc_stac_cubes(crs):
    odc = pytest.importorskip("odc.geo.xr")
    geobox = pytest.importorskip("odc.geo.geobox")
    box = geobox.GeoBox((30, 40), rasterio.Affine(0.5, 0, 10, 0, -0.5, 50), crs)
    band = odc.wrap_xr(VALUES[np.newaxis], box, time=["2024-05-01"], nodata=0)
    cube = xarray.Dataset({"red": band, "nir": band})

    grid = as_mosaic(cube).grid

    assert grid.transform == box.affine[:6]
    assert like_input(cube, np.ones((30, 40), np.uint8), grid).odc.geobox == box


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr_voxels_have_their_size(version, tmp_path):
    axes = [{"name": "c"}] + [{"name": axis, "unit": "micrometer"} for axis in "zyx"]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 4, 1, 1]}]}
    shared = [{"type": "scale", "scale": [1, 1, 0.5, 0.25]}]
    about = {
        "multiscales": [{"axes": axes, "datasets": [level], "coordinateTransformations": shared}]
    }
    attributes = about if version == 2 else {"ome": about}
    group = zarr.create_group(tmp_path / "a.zarr", attributes=attributes, zarr_format=version)
    group.create_array("0", data=np.ones((2, 3, 8, 9)))

    grid = open_mosaic([tmp_path / "a.zarr"]).grid

    assert grid.spacing == pytest.approx((0.004, 0.0005, 0.00025))
    assert voxel_millilitres(grid) == pytest.approx(0.5e-12, abs=0)
