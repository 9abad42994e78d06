"""How much ground a pixel covers, and how much room a voxel takes."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fuzzyseg.geometry.box import Box, Triple
from fuzzyseg.geometry.grid import Grid

SIZE_UNITS = ("hectares", "millilitres", "square_mm", "pixels")
"""A map is measured in the first of these that its grid allows."""
SQUARE_METRES_PER_HECTARE = 1e4
# A projection this close to true counts at face value, so a 10 m UTM pixel is 0.01 ha. UTM stays
# inside it for 500 km from its meridian; Web Mercator is outside it everywhere.
TRUSTED_DISTORTION = 0.006
CHECK_NODES, TABLE_NODES = 5, 129


def voxel_millilitres(grid: Grid) -> float | None:
    """None for a flat image, or when the voxels' size was never measured."""
    return math.prod(grid.spacing) / 1000 if grid.is_volume and grid.spacing_in_mm else None


def pixel_square_mm(grid: Grid) -> float | None:
    """None for a volume, or when the pixels' size was never measured."""
    return math.prod(grid.spacing[1:]) if grid.spacing_in_mm and not grid.is_volume else None


def area_texts(areas: Sequence[float]) -> list[str]:
    """A column of areas or volumes, with the decimals that it takes to tell a drone's apart."""
    exponents = [math.floor(math.log10(area)) for area in areas if area > 0] or [0]
    # Three digits of the smallest, unless that gives the largest more than five.
    decimals = max(2, min(2 - min(exponents), 4 - max(exponents)))
    return [f"{area:,.{decimals}f}" for area in areas]


def pixel_hectares(grid: Grid, box: Box) -> np.ndarray | None:
    """Each pixel's area on the ellipsoid, broadcastable to the box; None without a CRS.

    The array has a single element when every pixel of the grid has the same area.
    """
    if grid.crs is None or grid.transform is None or grid.is_volume:
        return None
    ground = _ground(grid.crs, grid.transform, grid.shape)
    rows, columns = (np.arange(axis.start, axis.stop) + 0.5 for axis in (box.y, box.x))
    return ground.square_metres(rows, columns)[None] / SQUARE_METRES_PER_HECTARE


@dataclass(frozen=True)
class _Ellipsoid:
    major: float
    minor: float

    @property
    def squared_eccentricity(self) -> float:
        return 1 - (self.minor / self.major) ** 2

    def zone(self, latitude: np.ndarray) -> np.ndarray:
        """Square metres between the equator and a latitude, per radian of longitude."""
        sine = np.sin(np.clip(latitude, -math.pi / 2, math.pi / 2))
        eccentricity = math.sqrt(self.squared_eccentricity)
        stretched = np.arctanh(eccentricity * sine) / eccentricity if eccentricity else sine
        return self.minor**2 / 2 * (sine / (1 - (eccentricity * sine) ** 2) + stretched)

    def position(self, longitude: np.ndarray, latitude: np.ndarray) -> np.ndarray:
        """Geocentric metres along a last axis: they have no seam and no trouble at the poles."""
        normal = self.major / np.sqrt(1 - self.squared_eccentricity * np.sin(latitude) ** 2)
        ring = normal * np.cos(latitude)
        height = normal * (1 - self.squared_eccentricity) * np.sin(latitude)
        return np.stack([ring * np.cos(longitude), ring * np.sin(longitude), height], axis=-1)


@dataclass(frozen=True)
class _Graticule:
    """Pixels of latitude and longitude, whose area has a closed form."""

    ellipsoid: _Ellipsoid
    radians: np.ndarray
    """The grid's transform."""

    def square_metres(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        a, b, _, d, e, top = self.radians
        latitude = top + e * rows[:, None] + (d * columns if d else 0)
        height = math.hypot(d, e)
        north, south = (self.ellipsoid.zone(latitude + side * height / 2) for side in (1, -1))
        return (north - south) * abs(a * e - b * d) / height


@dataclass(frozen=True)
class _Projection:
    """Projected pixels, whose area is interpolated between nodes that span the grid."""

    nodes: np.ndarray
    shape: Triple

    def square_metres(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        areas = self.nodes
        if areas.size == 1:
            return areas
        for places, size in zip((rows, columns), self.shape[1:], strict=True):
            share, node = np.modf(places[:, None] / size * (len(areas) - 1))
            before = node[:, 0].astype(int)
            areas = (areas[before] * (1 - share) + areas[before + 1] * share).T
        return areas


@lru_cache(maxsize=8)
def _ground(wkt: str, transform: tuple[float, ...], shape: Triple) -> _Graticule | _Projection:
    from rasterio.crs import CRS

    crs = CRS.from_wkt(wkt)
    _, unit = crs.units_factor
    a, b, _, d, e, _ = transform
    nominal = abs(a * e - b * d) * unit**2
    at_face_value = _Projection(np.full((1, 1), nominal), shape)

    figure = re.search(r'(?:SPHEROID|ELLIPSOID)\["[^"]*",([^,]+),([^,\]]+)', crs.to_wkt())
    if figure is None:  # A site's own flat coordinates.
        return at_face_value
    major, inverse_flattening = map(float, figure.groups())
    ellipsoid = _Ellipsoid(major, major - major / (inverse_flattening or math.inf))
    if crs.is_geographic and "DERIVINGCONVERSION" not in wkt:  # Not with a rotated pole.
        return _Graticule(ellipsoid, np.multiply(transform, unit))

    checked = _measure_nodes(wkt, transform, shape, ellipsoid, CHECK_NODES)
    if not np.any(abs(checked / nominal - 1) > TRUSTED_DISTORTION):
        return at_face_value
    return _Projection(
        np.nan_to_num(_measure_nodes(wkt, transform, shape, ellipsoid, TABLE_NODES)), shape
    )


def _measure_nodes(
    wkt: str, transform: tuple[float, ...], shape: Triple, ellipsoid: _Ellipsoid, count: int
) -> np.ndarray:
    """A pixel's true area at count × count nodes; NaN where the projection leaves the globe."""
    from pyproj import CRS, Transformer

    crs = CRS.from_wkt(wkt)
    geodetic = crs.source_crs if crs.is_geographic and crs.is_derived else crs.geodetic_crs
    to_angles = Transformer.from_crs(crs, geodetic, always_xy=True)
    rows, columns = np.meshgrid(*(np.linspace(0, size, count) for size in shape[1:]), indexing="ij")
    a, b, left, d, e, top = transform
    radians = geodetic.axis_info[0].unit_conversion_factor if geodetic else 1.0

    def position(row: np.ndarray, column: np.ndarray) -> np.ndarray:
        x, y = left + a * column + b * row, top + d * column + e * row
        return ellipsoid.position(*np.multiply(to_angles.transform(x, y), radians))

    with np.errstate(invalid="ignore"):
        across = position(rows, columns + 0.5) - position(rows, columns - 0.5)
        down = position(rows + 0.5, columns) - position(rows - 0.5, columns)
        return np.linalg.norm(np.cross(across, down), axis=-1)
