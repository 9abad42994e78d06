"""What reprocessing is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, get_args

from fuzzyseg.chain.request import EXAMPLES_WITH_MODEL
from fuzzyseg.errors import InputError
from fuzzyseg.params import Params
from fuzzyseg.params.command import Command
from fuzzyseg.params.project import Grouping, ProjectParams
from fuzzyseg.params.resources import Resources


@dataclass(frozen=True)
class ReprocessRequest:
    scenes: str | Path
    """A folder or `s3://bucket/prefix`, like `out`, or else a STAC document or search."""
    out: str | Path
    params: Params = field(default_factory=Params)
    resources: Resources = field(default_factory=Resources)
    model: str | Path | None = None
    """Label every scene with this model, instead of one fitted across them."""
    previous: str | Path | None = None
    """Any fit keeps this model's class numbers."""
    refit: bool = False
    """Fit the shared model again, on the scenes that are there now."""
    per_scene: bool = False
    examples: str | Sequence[str] | None = None
    """Files of the user's own classes, which may lie on any of the scenes."""
    zones: str | Path | None = None
    """Polygons to sum each scene's areas by."""
    group_by: str = "day"
    command: Command = field(default_factory=Command)

    @classmethod
    def of_project(
        cls,
        params: Params,
        out: str,
        scenes: str | None = None,
        refit: bool = False,
        previous: str | None = None,
        examples: Sequence[str] | None = None,
        zones: str | None = None,
    ) -> Self:
        """What the `project` section asks for, unless the arguments say otherwise."""
        project = params.project
        return cls(
            scenes or project.scenes,
            out,
            params.model_copy(update={"project": ProjectParams()}),
            project.resources,
            project.model,
            previous or project.previous,
            refit or bool(previous and not project.per_scene),
            project.per_scene,
            examples or project.examples,
            zones or project.zones,
            project.group_by,
        )

    def __post_init__(self) -> None:
        if self.group_by not in get_args(Grouping):
            raise InputError(f"--group-by is {self.group_by}. Give day, month, year or none.")
        if self.model and (self.previous or self.refit or self.per_scene):
            raise InputError(
                "A given model is used as it is, so it cannot go with a previous model, a refit "
                "or a fit per scene. Leave one out."
            )
        if self.examples and (self.model or self.previous):
            raise InputError(EXAMPLES_WITH_MODEL)
        if self.refit and self.per_scene:
            raise InputError("With a fit per scene there is no shared model to refit. Choose one.")
