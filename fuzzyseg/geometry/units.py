"""Units of length, as NetCDF, OME and ImageJ spell them."""

import re
from collections.abc import Iterable
from dataclasses import replace

from fuzzyseg.geometry.grid import Grid

METRES = {
    **dict.fromkeys(("m", "meter", "metre"), 1.0),
    **dict.fromkeys(("km", "kilometer", "kilometre"), 1e3),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 1e-2),
    **dict.fromkeys(("mm", "millimeter", "millimetre"), 1e-3),
    **dict.fromkeys(("µm", "μm", "um", "\\u00b5m", "micron", "micrometer", "micrometre"), 1e-6),
    **dict.fromkeys(("nm", "nanometer", "nanometre"), 1e-9),
    **dict.fromkeys(("å", "angstrom"), 1e-10),
    **dict.fromkeys(("ft", "foot", "feet", "international_foot"), 0.3048),
    **dict.fromkeys(("us_survey_foot", "us_survey_feet"), 1200 / 3937),
    "inch": 0.0254,
    "mile": 1609.344,
}


def metres_in(unit: object) -> float | None:
    """The length of a unit such as `km`, `Meters` or `100 km`. None if it is not a length."""
    parts = re.fullmatch(r"(?:(\d+\.?\d*(?:e[-+]?\d+)?)[ *]*)?(.*?)s?", str(unit).strip().lower())
    metres = METRES.get(parts[2].replace(" ", "_")) if parts else None
    return metres * float(parts[1] or 1) if parts and metres else None


def with_voxel_size(grid: Grid, sizes: Iterable[float], units: Iterable[object]) -> Grid:
    """Sizes along z, y and x become millimetres, unless one of their units is not a length."""
    scales = [float(f"{1000 * (metres_in(unit) or 0):.15g}") for unit in units]
    in_mm = all(scales)
    z, y, x = (abs(size) * (mm if in_mm else 1.0) for size, mm in zip(sizes, scales, strict=True))
    return replace(grid, spacing=(z, y, x), spacing_in_mm=in_mm)
