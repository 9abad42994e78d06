"""Parameters that choose what is written."""

from fuzzyseg.params.section import Section


class OutputParams(Section):
    memberships: bool = False
    """Keep every class's membership, in `result.zarr` and as `memberships.tif`."""
    polygons: bool = False
    """Write the regions to `polygons.gpkg`."""
    report: bool = True
    """Write `report.html`."""
