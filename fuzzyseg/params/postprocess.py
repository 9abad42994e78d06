"""Parameters that clean the map without segmenting again."""

import re
from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, field_validator, model_validator

from fuzzyseg.params.input import Location
from fuzzyseg.params.section import Section

MAX_RADIUS = 15

SizeUnit = Literal["pixels", "hectares", "millilitres"]

UNITS: dict[str, tuple[float, SizeUnit]] = {
    **dict.fromkeys(("", "px", "pixel", "voxel"), (1.0, "pixels")),
    **dict.fromkeys(("ha", "hectare"), (1.0, "hectares")),
    **dict.fromkeys(("ml", "cm3", "cc"), (1.0, "millilitres")),
    "km2": (100.0, "hectares"),
    "acre": (0.40468564224, "hectares"),
    "m2": (1e-4, "hectares"),
    "mm2": (1e-10, "hectares"),
    "mm3": (1e-3, "millilitres"),
}


def parse_size(size: object) -> tuple[float, SizeUnit]:
    """Read a size such as `50`, `0.5 ha` or `20 mm³`."""
    text = str(size).strip().lower().translate(str.maketrans("²³", "23", "^"))
    match = re.fullmatch(
        r"((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d\d?)?)\s*(|[a-z]\w*?)(?:(?<=[a-z])s)?", text
    )
    if match and match[2] in UNITS:
        factor, quantity = UNITS[match[2]]
        if quantity != "pixels" or float(match[1]).is_integer():
            return float(match[1]) * factor, quantity
    raise ValueError(
        "give a whole number of pixels, or a number with a unit, such as '0.5 ha' "
        "(ha, m2, km2, acre, mm2, ml or mm3)"
    )


def _checked_size(size: object) -> object:
    amount, quantity = parse_size(size)
    return int(amount) if quantity == "pixels" or amount == 0 else size


Size = Annotated[int | str, BeforeValidator(_checked_size)]
ClassNumber = Annotated[int, Field(ge=1)]


class PostprocessParams(Section):
    """The steps run in the order of their fields."""

    merge: tuple[tuple[ClassNumber, ...], ...] = ()
    """Groups of classes to join, such as `[[2, 3], [5, 6]]`. The classes are then numbered from
    1 again, and every other parameter uses the new numbers. The model keeps the list."""
    target: ClassNumber | None = None
    """The class that `threshold`, `opening`, `closing` and `fill_holes` act on. If unset,
    `threshold` and `fill_holes: true` take the last (brightest) class, and the rest take all."""
    edge_band: int = Field(0, ge=0, le=MAX_RADIUS)
    """Judge pixels this close to a boundary again, with a 3×3 window. It sharpens the edges
    of a map made with a wider `segment.window`."""
    threshold: Annotated[float, Field(gt=0, le=1)] | Literal["otsu"] | None = None
    """Give `target` exactly the pixels whose membership in it is at least this. `otsu` finds
    the value from the histogram of the whole mosaic."""
    opening: int = Field(0, ge=0, le=MAX_RADIUS)
    """Remove specks, spurs and lines too thin to hold a square of this radius."""
    closing: int = Field(0, ge=0, le=MAX_RADIUS)
    """Bridge gaps and cracks too thin to hold a square of this radius."""
    smooth: int = Field(0, ge=0, le=MAX_RADIUS)
    """Smooth boundaries: each pixel takes the commonest class within this radius."""
    min_confidence: float = Field(0, ge=0, le=1)
    """Leave pixels whose top membership is under this unassigned, with label 0."""
    corrections: Location | None = None
    """A vector file of polygons whose pixels take the class in `corrections_field`, whatever
    the other steps say. Class 0 leaves them unassigned."""
    corrections_field: str = "class"
    """The attribute of `corrections` that holds the class's number or name."""
    fill_holes: StrictBool | Size = False
    """Fill holes under this size, given like `min_size`; `true` fills holes of any size."""
    min_size: Size = 0
    """The smallest region kept: pixels, an area such as `0.5 ha` or `200 m2`, or a volume such
    as `2 ml`. Smaller regions join their largest neighbour. 0 is off."""
    rejudge: bool = False
    """Regions under `min_size` join the neighbour whose class fits their own values best,
    instead of the largest."""

    @field_validator("merge", mode="before")
    @classmethod
    def _one_group_needs_no_nesting(cls, merge: object) -> object:
        if isinstance(merge, list | tuple) and merge and all(isinstance(n, int) for n in merge):
            return [merge]
        return () if merge is None else merge

    @field_validator("merge")
    @classmethod
    def _groups_are_apart(cls, merge: tuple[tuple[int, ...], ...]) -> tuple[tuple[int, ...], ...]:
        for number, times in Counter(number for group in merge for number in group).items():
            if times > 1:
                raise ValueError(f"class {number} is listed twice; put it in one group only")
        return merge

    @model_validator(mode="after")
    def _rejudging_has_a_size(self) -> Self:
        if self.rejudge and not self.min_size:
            raise ValueError("rejudge acts on regions under min_size, so set that too")
        return self
