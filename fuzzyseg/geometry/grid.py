"""Where a mosaic's pixels lie. Plain data, so that it pickles and fits in JSON."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from fuzzyseg.geometry.box import Box, Triple

Spacing = tuple[float, float, float]


@dataclass(frozen=True)
class Grid:
    shape: Triple
    kind: Literal["raster", "picture", "stack", "nifti"] = "raster"
    """The family of files that the input came from, and that its labels go back to."""
    crs: str | None = None
    """WKT, of the transform or else of the control points."""
    transform: tuple[float, float, float, float, float, float] | None = None
    """Pixel corner (column, row) to map coordinates, in the order of `affine.Affine`."""
    gcps: tuple[tuple[float, float, float, float, float], ...] = ()
    """Ground control points as (row, column, x, y, z)."""
    rpcs: dict[str, Any] | None = None
    """As `rasterio.rpc.RPC.to_dict` gives them."""
    spacing: Spacing = (1.0, 1.0, 1.0)
    """Voxel size along (z, y, x). Maps keep (1, 1, 1): their transform holds the size."""
    spacing_in_mm: bool = False
    """Whether `spacing` is a measured size, or only a ratio."""
    affine: tuple[tuple[float, ...], ...] | None = None
    """The 4×4 matrix from voxel (x, y, z) to RAS millimetres, as NIfTI has it."""
    qform: tuple[tuple[float, ...], ...] | None = None
    """A NIfTI file's second such matrix. Some viewers follow it where the two differ."""
    form_codes: tuple[int, int] | None = None
    """Which spaces a NIfTI file's qform and sform lead to. 0 means that one is not set."""
    orientation_is_assumed: bool = False
    """Whether `affine` only follows a convention, as the file does not say how the patient lay."""
    input_pixels: tuple[Triple, Triple] | None = field(default=None, compare=False)
    """After `input.crop` or `input.downsample`: where it starts among the input's pixels, and how
    many of those each of its own spans. A table's `column` and `row` count the input's."""

    @property
    def is_volume(self) -> bool:
        return self.shape[0] > 1

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def box(self) -> Box:
        return Box.whole(self.shape)

    @property
    def steps(self) -> Spacing:
        """Distance to the next pixel along each axis, the finest being 1.

        It is infinite along the z of a flat image, so no window reaches that way.
        """
        z, y, x = self.spacing if self.is_volume else (math.inf, *self.spacing[1:])
        finest = min(z, y, x)
        return z / finest, y / finest, x / finest

    def reach(self, radius: int) -> Triple:
        """A window's radius along each axis: fewer pixels where they are further apart."""
        z, y, x = (math.floor(radius / step + 0.5) for step in self.steps)
        return z, y, x
