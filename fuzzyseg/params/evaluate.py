"""Parameters of the comparison with truth."""

from typing import Literal

from fuzzyseg.params.section import Section


class EvaluateParams(Section):
    field: str | None = None
    """The attribute or column that holds the class, for truth or examples as polygons or points.
    It is needed only when several could."""
    background: bool = False
    """Everything outside the truth's polygons, or a raster's plots, is one more class, instead of
    unlabelled. Use it when they outline every flood, burn or defect in the scene. So for examples
    of one class."""
    unlabelled: float | None = None
    """A value in truth or examples that means "not labelled", besides a raster's nodata."""
    matching: Literal["auto", "one-to-one", "many-to-one"] = "auto"
    """How the map's classes are paired with the truth's. `auto` goes by name where they share two
    names, and else is many-to-one only when the map has more classes."""
    boundaries: bool = True
    """Measure Hausdorff distances and the false-edge rate, which take most of the time."""

    @property
    def for_examples(self) -> dict[str, object]:
        """The settings that decide how examples are read, and so the model too."""
        return self.model_dump(include={"field", "background", "unlabelled"}, exclude_defaults=True)
