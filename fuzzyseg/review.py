"""What a fit found out about its examples, as `model.json` keeps it for the report."""

from pydantic import BaseModel, ConfigDict

from fuzzyseg.geometry.box import Triple


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class ClassReview(_Frozen):
    name: str
    examples: int
    """Points, polygons, or regions of a raster."""
    pixels: int
    """How many pixels of those examples were learnt from."""
    accuracy: float | None
    """None for a class with a single example, which cannot be both learnt and tested."""
    mistaken_for: str | None


class Suspect(_Frozen):
    """An example that the others put in another class."""

    example: str
    given: str
    looks_like: str
    pixel: Triple


class Review(_Frozen):
    accuracy: float | None
    """The share of example pixels that are classified right when their own example is held out."""
    classes: tuple[ClassReview, ...]
    off_scene: int
    on_nodata: int
    suspects: tuple[Suspect, ...]
    """The most doubtful first."""
    unlike_share: float
    """The share of the scene's sample that looks like no example."""
    unlike: tuple[Triple, ...]
    """Some pixels of that ground, in random order."""
