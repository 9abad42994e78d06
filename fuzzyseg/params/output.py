"""Parameters that choose what is written."""

import re
from typing import Annotated

from pydantic import AliasChoices, BeforeValidator, Field, PositiveInt

from fuzzyseg.params.section import Section


def _by_class(given: object) -> object:
    """A list, or text with commas between its entries, starts at class 1."""
    if isinstance(given, str):
        given = re.split(r",(?![^(]*\))", given) if given.strip() else None
    if isinstance(given, list | tuple):
        return dict(enumerate(given, start=1))
    return {} if given is None else given


def _as_name(given: object) -> object:
    # Line breaks and control characters have no place in a legend, and XML forbids the latter.
    is_text = isinstance(given, str | int | float)
    return re.sub(r"[\x00-\x20]+", " ", str(given)).strip() if is_text else given


def _as_colour(given: object) -> str:
    from PIL.ImageColor import getrgb

    if given is None:
        raise ValueError('the colour is empty. YAML takes # for a comment, so quote it: "#1f78b4"')
    if isinstance(given, int):
        raise ValueError(f'YAML read this colour as the number {given}. Quote it: "#1f78b4"')
    text = ",".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
    text = text.replace(" ", "")
    if re.fullmatch(r"[0-9a-fA-F]{6}", text):
        text = f"#{text}"
    elif re.fullmatch(r"\d+,\d+,\d+", text):
        text = f"rgb({text})"
    try:
        return "#" + bytes(getrgb(text)[:3]).hex()
    except ValueError:
        raise ValueError(
            f'{given!r} is not a colour. Write it as "#1f78b4", steelblue or [31, 120, 180]'
        ) from None


Name = Annotated[str, BeforeValidator(_as_name), Field(min_length=1)]
Colour = Annotated[str, BeforeValidator(_as_colour)]

ClassKey = Annotated[PositiveInt | Name, Field(union_mode="left_to_right")]


class OutputParams(Section):
    names: Annotated[dict[PositiveInt, Name], BeforeValidator(_by_class)] = Field({})
    """Class names: a list from class 1 on, such as `[water, forest]`, or by number, such as
    `{3: town}`. Classes with the same name merge. The model keeps names and colours."""
    colours: Annotated[dict[ClassKey, Colour], BeforeValidator(_by_class)] = Field(
        {}, validation_alias=AliasChoices("colours", "colors")
    )
    """Class colours, listed like `names` or by name: `"#1f78b4"` in quotes, a CSS name such as
    `steelblue`, or `[31, 120, 180]`."""
    confidence: bool = False
    """Write each pixel's top membership as `confidence.tif`. `result.zarr` always has it."""
    memberships: bool = False
    """Keep every class's membership, in `result.zarr` and as `memberships.tif`."""
    composite: bool = False
    """Write the image that was mapped as `composite.tif`: float32, with NaN at nodata."""
    polygons: bool = False
    """Write the regions to `polygons.gpkg`."""
    points: int = Field(0, ge=0, le=10_000)
    """Random points to draw from each class into `points.csv`. Fill in their true classes and
    pass the file as `--truth` to get areas with 95% intervals. 50 to 100 is usual; 0 is off."""
    questions: int = Field(0, ge=0, le=1000)
    """Places most worth labelling, to write to `questions.csv`. Fill in their classes and pass
    the file as `--examples`. 0 is off."""
    zone_field: str | None = None
    """The attribute that names each polygon of `--zones`. Polygons with one value in it are one
    zone. Unset, it is `name`, or the field that looks most like it."""
    report: bool = True
    """Write `report.html`."""
