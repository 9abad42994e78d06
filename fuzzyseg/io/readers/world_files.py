"""The CRS of a picture that is placed by a world file, which GDAL reads without its `.prj`."""

from dataclasses import replace
from pathlib import Path

from rasterio.crs import CRS

from fuzzyseg.errors import InputError
from fuzzyseg.mosaic import Mosaic


def add_crs_from_prj(image: Mosaic, location: str) -> None:
    if image.grid.crs or not image.grid.transform or not (path := Path(location)).is_file():
        return
    stems = Path(location.removesuffix(".gz")).stem, path.name
    names = [f"{stem}.{suffix}" for stem in stems for suffix in ("prj", "PRJ")]
    if not (
        prj := next((file for name in names if (file := path.with_name(name)).is_file()), None)
    ):
        return
    try:
        crs = CRS.from_user_input(prj.read_text("utf-8-sig", errors="replace").strip())
    except ValueError:
        raise InputError(
            f"{prj} holds no CRS in WKT. Save it again from a GIS, or remove it to map without one."
        ) from None
    # ESRI's spelling carries no code, and would not compare equal to the same CRS in other files.
    code = crs.to_epsg()
    image.grid = replace(image.grid, crs=(CRS.from_epsg(code) if code else crs).to_wkt())
    image.sources = tuple(dict.fromkeys((*image.sources, str(prj))))
