"""The cloud mask of Sentinel-2 Level-1C before baseline 04.00: polygons in the tile's CRS."""

from xml.etree.ElementTree import Element

import numpy as np
import shapely

from fuzzyseg.geometry.georeference import from_map
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.products.files import ProductFile
from fuzzyseg.io.products.metadata import read_xml
from fuzzyseg.io.quality_rules import zero_rule
from fuzzyseg.io.vectors import VectorLayer

RULE = zero_rule("MSK_CLOUDS", (0,), "cloud and cirrus (it marks no shadow)")


def read_cloud_polygons(file: ProductFile, grid: Grid) -> VectorLayer:
    """It is 0 where the sky is clear. The file of a cloudless scene has no polygon."""

    def ring(positions: Element) -> np.ndarray:
        axes = int(positions.get("srsDimension", 2))
        x, y, *_ = np.array((positions.text or "").split(), float).reshape(-1, axes).T
        return np.column_stack(from_map(grid, (x, y)))

    # The outer ring comes first, and then any holes.
    polygons = read_xml(file).iterfind(".//{*}Polygon")
    rings = (list(map(ring, polygon.iterfind(".//{*}posList"))) for polygon in polygons)
    shapes = np.array([shapely.Polygon(outer, holes) for outer, *holes in rings], object)
    return VectorLayer(file.path, grid, shapely.make_valid(shapes), {})
