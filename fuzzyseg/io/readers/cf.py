"""Where an xarray image lies, by the CF conventions and the habits of the libraries that make them.

cf_xarray tells which coordinate is which, and rioxarray and pyproj read the grid mapping.
"""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import cf_xarray  # noqa: F401
import numpy as np
import pyproj
import rasterio
import rioxarray  # noqa: F401
from affine import Affine
from cf_xarray.criteria import coordinate_criteria
from rasterio.crs import CRS

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.control_points import fit_grid
from fuzzyseg.geometry.georeference import WGS84, coefficients, transform_of
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.geometry.longitude import period
from fuzzyseg.geometry.units import metres_in, with_voxel_size
from fuzzyseg.io.quiet import ignoring_warnings

LONGITUDES, LATITUDES = ("lon", "longitude"), ("lat", "latitude")
X = ("x", "easting", "column", "col", "rlon", *LONGITUDES)
Y = ("y", "northing", "row", "rlat", *LATITUDES)
CRS_KEYS = ("crs", "epsg", "proj:epsg", "proj:code", "proj4", "proj4_string", "proj4text")
CRS_TEXTS = ("spatial_ref", "crs_wkt")


def plane_dims(array: Any) -> list[Any]:
    """The y and x dimensions, if their CF attributes, their names or 2-D longitudes tell."""

    def find(roles: tuple[str, str], names: tuple[str, ...]) -> list[Any]:
        known = [coord.dims[0] for coord in _coordinates(array, roles, names) if coord.ndim == 1]
        return [dim for dim in array.dims if dim in known or str(dim).lower() in names]

    y, x = find(("Y", "latitude"), Y), find(("X", "longitude"), X)
    if len(y) == len(x) == 1 and y != x:
        return y + x
    longitudes = [c for c in _coordinates(array, ("longitude",), LONGITUDES) if c.ndim == 2]
    return list(longitudes[0].dims) if longitudes else []


def is_lon_or_lat(array: Any) -> bool:
    roles = coordinate_criteria["longitude"], coordinate_criteria["latitude"]
    return str(array.name).lower() in LONGITUDES + LATITUDES or any(
        str(array.attrs.get(key)) in values for role in roles for key, values in role.items()
    )


def voxel_grid(array: Any, dims: list[Any], grid: Grid) -> Grid:
    """A volume's spacing from its z, y and x coordinates, in millimetres if all have units."""
    axes = [array[dim] for dim in dims]
    return with_voxel_size(grid, map(_step, axes), (axis.attrs.get("units") for axis in axes))


def map_grid(array: Any, plane: list[Any], grid: Grid, name: str) -> tuple[Grid, tuple[str, ...]]:
    """The grid with its CRS and its transform or control points, and notes."""
    crs, (y, x) = _crs(array, plane, name), (_axis(array, dim) for dim in plane)
    stored = array.rio._cached_transform()
    if (x is None or y is None) and (points := array.rio.get_gcps()):
        if _is_cut_from_its_file(array, plane):
            return grid, (
                f"{name} was cut from a file with control points, and nothing tells where, so the "
                "map has no georeferencing. Give the whole array, with crop or area.",
            )
        gcps = tuple((p.row, p.col, p.x, p.y, p.z or 0.0) for p in points)
        return replace(grid, crs=crs, gcps=gcps), ()
    if stored and (stored.b or stored.d or x is None or y is None):
        return _placed(grid, crs, stored), ()

    swath = _lon_lat(array, plane)
    if x is None or y is None or (swath and not crs):
        return _fitted(grid, swath, WGS84, crs, name) if swath else (replace(grid, crs=crs), ())

    if crs and not period(crs) and _is_longitude(x) and "degree" in str(x.attrs.get("units")):
        # The mapping is left over from the projection that the data was regridded from.
        crs = (pyproj.CRS(crs).geodetic_crs or pyproj.CRS(WGS84)).to_wkt()
    columns, rows = (_values(axis) * crs_units_in(axis, crs) for axis in (x, y))
    if crs and (turn := period(crs)):
        columns = np.unwrap(columns, period=turn)
        columns -= turn * (columns.max() > turn and columns.min() > turn / 2)
    if not (_is_even(columns) and _is_even(rows)):
        points = np.broadcast_arrays(columns, rows[:, np.newaxis])
        return _fitted(grid, points, crs, None, name) if crs else (grid, ())
    return _placed(grid, crs, _transform(columns, rows, stored, is_from_stackstac(array))), ()


def crs_units_in(axis: Any, crs: str | None) -> float:
    """How many of a CRS's units make one of an axis's."""
    if not crs:
        return 1.0
    unit, parsed = str(axis.attrs.get("units", "")).lower(), CRS.from_user_input(crs)
    if unit in ("rad", "radian", "radians", "microradian"):
        # A geostationary satellite's scan angles become metres when multiplied by its height.
        size = pyproj.CRS(crs).to_cf().get("perspective_point_height", 1.0)
        size *= 1e-6 if unit == "microradian" else 1
    else:
        size = None if parsed.is_geographic else metres_in(unit)
    factor = size / parsed.units_factor[1] if size else 1.0
    # Files say "feet" for both kinds of foot, which differ by two parts in a million.
    return 1.0 if math.isclose(factor, 1, rel_tol=1e-5) else factor


def in_units_of(axis: Any, grid: Grid) -> Grid:
    """The same grid in a CRS with the unit of length of an axis, such as kilometres."""
    factor, name = crs_units_in(axis, grid.crs), axis.attrs.get("units")
    if factor == 1 or not (grid.transform and metres_in(name)):
        return grid
    definition = pyproj.CRS(grid.crs).to_json_dict()
    projected = definition.get("source_crs", definition)
    projected.pop("id", None)
    for each in projected["coordinate_system"]["axis"]:
        each["unit"] = {"type": "LinearUnit", "name": name, "conversion_factor": metres_in(name)}
    wkt = pyproj.CRS.from_json_dict(definition).to_wkt()
    return _placed(grid, wkt, Affine.scale(1 / factor) @ transform_of(grid))


def _is_cut_from_its_file(array: Any, plane: list[Any]) -> bool:
    """Slicing leaves rioxarray's control points as they were, and there is no axis to follow."""
    with (
        suppress(KeyError, OSError),
        ignoring_warnings(),
        rasterio.open(array.encoding["source"]) as file,
    ):
        return file.shape != tuple(array.sizes[dim] for dim in plane)
    return False


def _coordinates(array: Any, roles: tuple[str, ...], names: tuple[str, ...]) -> list[Any]:
    """Those that CF gives one of the roles, and then those with one of the names."""
    by_role = array.cf.axes | array.cf.coordinates
    keys = [key for role in roles for key in by_role.get(role, ())]
    keys += [key for key in array.coords if str(key).lower() in names]
    return [array.coords[key] for key in dict.fromkeys(keys) if key in array.coords]


def _axis(array: Any, dim: Any) -> Any:
    """The coordinate that runs along a dimension. It need not share its name."""
    known = _coordinates(array, ("X", "Y", "longitude", "latitude"), X + Y)
    known += [array.coords[dim]] if dim in array.coords else []
    along = [coord for coord in known if coord.dims == (dim,) and coord.dtype.kind in "iuf"]
    return max(along, key=lambda coord: ("units" in coord.attrs, coord.name == dim), default=None)


def _lon_lat(array: Any, plane: list[Any]) -> list[Any] | None:
    """The longitude and latitude of each pixel, still unread."""
    found = [
        next(
            (c.transpose(*plane) for c in _coordinates(array, *kind) if {*c.dims} == {*plane}), None
        )
        for kind in ((("longitude",), LONGITUDES), (("latitude",), LATITUDES))
    ]
    return None if any(coord is None for coord in found) else found


def _is_longitude(axis: Any) -> bool:
    if "east" in str(axis.attrs.get("units")) or axis.attrs.get("standard_name") == "longitude":
        return True
    is_counter = np.array_equal(axis, np.arange(axis.size)) and axis.dtype.kind != "f"
    return is_lon_or_lat(axis) and not is_counter and np.abs(_values(axis)).max() <= 720


def _crs(array: Any, plane: list[Any], name: str) -> str | None:
    x = _axis(array, plane[1])
    mappings = [
        coord.attrs
        for key, coord in sorted(array.coords.items(), key=lambda c: c[0] != array.rio.grid_mapping)
        if not coord.attrs.keys().isdisjoint(("grid_mapping_name", *CRS_TEXTS))
    ]
    # A variable may have one mapping for its x and y, and another for its longitudes.
    if x is not None and not _is_longitude(x):
        mappings.sort(key=lambda mapping: mapping.get("grid_mapping_name") == "latitude_longitude")
    written = [mapping[key] for mapping in mappings[:1] for key in CRS_TEXTS if mapping.get(key)]
    problem: Exception | None = None
    try:
        if written:
            return CRS.from_user_input(written[0]).to_wkt()
        if mappings:
            return CRS.from_user_input(_from_cf(mappings[0], x)).to_wkt()
    except (KeyError, ValueError, pyproj.exceptions.CRSError) as error:
        problem = error

    scalars = {key: coord.item() for key, coord in array.coords.items() if _is_code(key, coord)}
    for source in (*mappings[:1], array.attrs, scalars):
        for key in CRS_KEYS:
            try:
                return CRS.from_user_input(pyproj.CRS.from_user_input(source[key])).to_wkt()
            except (KeyError, pyproj.exceptions.CRSError):
                continue
    if x is not None and _is_longitude(x):
        return CRS.from_user_input(WGS84).to_wkt()
    if problem and not _lon_lat(array, plane):
        raise InputError(
            f"The grid mapping of {name} is incomplete or unknown ({problem}). Give it a crs_wkt "
            "attribute, as rio.write_crs does, or remove it to map without a CRS."
        )
    return None


def _is_code(key: Any, coord: Any) -> bool:
    return key in CRS_KEYS and coord.ndim == 0 and not coord.attrs


def _from_cf(mapping: dict[str, Any], x: Any) -> pyproj.CRS:
    """pyproj takes every length for metres, but CF gives a false origin in the axes' unit."""
    mapping = dict(mapping)
    unit = (x is not None and metres_in(x.attrs.get("units"))) or 1.0
    for key in mapping.keys() & {"false_easting", "false_northing"}:
        # One that would be further than around the globe was in metres after all.
        mapping[key] = mapping[key] * (unit if abs(mapping[key]) * unit < 4e7 else 1)
    for key in mapping.keys() & {"earth_radius", "semi_major_axis", "semi_minor_axis"}:
        mapping[key] = mapping[key] * (1000 if 6300 < mapping[key] < 6400 else 1)
    return pyproj.CRS.from_cf(mapping)


def is_from_stackstac(array: Any) -> bool:
    return "spec" in array.attrs or "epsg" in array.coords


def _transform(
    columns: np.ndarray, rows: np.ndarray, stored: Affine | None, may_be_corners: bool
) -> Affine:
    known = stored or Affine.identity()
    steps, first = [], np.array([columns[0], rows[0]])
    for axis, step in ((columns, known.a), (rows, known.e)):
        # The stored step is exact, but only the coordinates follow a slice with a step.
        measured = (axis[-1] - axis[0]) / (len(axis) - 1) if len(axis) > 1 else step
        steps.append(step if math.isclose(measured, step, rel_tol=1e-6) else measured)
    left, top = first - np.divide(steps, 2)
    if may_be_corners:
        # By default stackstac labels a pixel by its top left corner, on multiples of its size.
        size = np.array([known.a, known.e] if stored else steps)
        offsets = (first - (known.c, known.f)) / size
        if np.allclose(offsets, np.round(offsets), rtol=0, atol=1e-3):
            left, top = first + (size - steps) / 2
    return Affine(steps[0], 0, left, 0, steps[1], top)


def _placed(grid: Grid, crs: str | None, transform: Affine) -> Grid:
    numbers: Any = tuple(map(float, coefficients(transform)))
    return replace(grid, crs=crs, transform=None if transform.is_identity else numbers)


def _fitted(
    grid: Grid, points: Any, crs: str, projection: str | None, name: str
) -> tuple[Grid, tuple[str, ...]]:
    fitted = fit_grid(grid, points, crs, projection)
    start = f"The coordinates of {name}, such as its longitudes and latitudes, form no regular grid"
    if fitted is None:
        return grid, (f"{start}, so the map has no georeferencing. Regrid it first to get one.",)
    note = f"{start}, so the map is georeferenced by control points, and has no hectares."
    return fitted, (note,) if fitted.gcps else ()


def _values(axis: Any) -> np.ndarray:
    """Zarr stores are opened with their numbers still packed."""
    scale, offset = axis.attrs.get("scale_factor", 1), axis.attrs.get("add_offset", 0)
    return axis.to_numpy().astype(np.float64) * scale + offset


def _is_even(coordinates: np.ndarray) -> bool:
    """Whether a transform would put every pixel within half a step of its coordinate."""
    even, step = np.linspace(coordinates[0], coordinates[-1], len(coordinates), retstep=True)
    return len(even) == 1 or bool(np.abs(coordinates - even).max() < abs(step) / 2)


def _step(axis: Any) -> float:
    is_measured = axis.size > 1 and axis.dtype.kind in "iuf"
    return (abs(float(axis[1]) - float(axis[0])) if is_measured else 0) or 1.0
