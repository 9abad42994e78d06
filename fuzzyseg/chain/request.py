"""What a job is asked to do, and the same with its files opened and checked."""

import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from fuzzyseg.errors import InputError
from fuzzyseg.evaluate import Truth, open_truth
from fuzzyseg.evaluate.truth import PointTruth
from fuzzyseg.examples.examples import Examples
from fuzzyseg.examples.reading import as_list, paths_among, read_examples
from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.grid import Spacing
from fuzzyseg.io import as_mosaic
from fuzzyseg.io.mosaic.ahead import fetching_ahead
from fuzzyseg.kernels import kernels_for
from fuzzyseg.model import FORMAT_VERSION, FittedModel
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.naming import Naming
from fuzzyseg.params import Params
from fuzzyseg.params.command import Command
from fuzzyseg.params.resources import Resources
from fuzzyseg.postprocess import check_clean_up
from fuzzyseg.store.hashing import ContentHashes
from fuzzyseg.zones.edges import Zones

EXAMPLES_WITH_MODEL = (
    "Examples set the classes, so they cannot go with a saved model. Leave one out."
)


@dataclass(frozen=True)
class Inputs:
    """All that the stages read."""

    mosaic: Mosaic
    params: Params
    model: FittedModel | None = None
    """The model to label with, instead of fitting one."""
    previous: FittedModel | None = None
    """The model whose class numbers a new fit keeps."""
    truth: Truth | None = None
    examples: Examples | None = None
    zones: Zones | None = None
    command: Command = field(default_factory=Command)

    def check_class_settings(self, model: FittedModel | None) -> None:
        """Refuse clean-up steps, names and colours that do not suit the grid or the classes.

        Without a model, the classes are checked as far as they are known.
        """
        naming, count = (model.naming, model.classes) if model else (Naming(), self.classes)
        if self.examples and not model:
            naming = self.examples.naming(self.examples.pixels["code"])[1]
        legend = None
        if isinstance(count, int):
            legend = naming.with_params(count, self.params).legend(count)
        check_clean_up(self.params.postprocess, legend, self.mosaic.grid)

    @property
    def classes(self) -> int | str:
        """Their number, or `auto` if only the fit can tell."""
        if self.examples:
            return len(set(self.examples.pixels["code"].tolist()))
        return self.model.classes if self.model else self.params.segment.classes


@dataclass(frozen=True)
class Request:
    image: Any
    """Paths, a `Mosaic`, or anything else that `fuzzyseg.segment` takes."""
    out: str | Path = ""
    """A folder, or `s3://bucket/prefix`. A map that stays in memory needs none."""
    params: Params = field(default_factory=Params)
    resources: Resources = field(default_factory=Resources)
    truth: Any = None
    """A path, or features such as a GeoDataFrame."""
    model: str | Path | FittedModel | None = None
    previous: str | Path | FittedModel | None = None
    band_axis: int | None = 0
    spacing: Spacing | None = None
    mask: Any = None
    """An array or geometries. A file is named by `input.mask` instead."""
    area: Any = None
    """Geometries to clip to. A file is named by `input.area` instead."""
    examples: Any = None
    """Of the user's own classes: a path, features, an array, or a list of those."""
    zones: Any = None
    """Polygons to sum areas by: a path, or geometries."""
    dates: tuple[Any, ...] = ()
    """If `image` is the change between two images, those."""
    opened_from: tuple[str, ...] = ()
    """If `image` is a `Mosaic`, the paths that `run.json` names for it."""
    identity: str | None = None
    """For an image that is not given by paths: text that, with its sources' content, decides its
    pixels. Without it nothing says that two runs saw the same pixels, so no work is reused."""
    hashes: ContentHashes | None = None
    """A cache to share between runs. Each output folder has its own otherwise."""
    applied: tuple[str, ...] = ()
    """Sections of `params` that the caller has dealt with, so no note calls them unused."""
    command: Command = field(default_factory=Command)

    def open(self, executor: Executor) -> Inputs:
        """Read the headers and the small files, and refuse whatever is bound to fail."""
        kernels_for(self.resources.device)  # Refuses a missing GPU.
        model, previous = loaded(self.model), loaded(self.previous)
        mosaic, evaluate = fetching_ahead(self.open_mosaic(model)), self.params.evaluate
        for each in filter(None, (model, previous)):
            each.places_in(mosaic)  # Refuses other bands.
        truth = open_truth(self.truth, mosaic.grid, evaluate, executor) if self.has_truth else None
        examples = self._read_examples(mosaic, executor)
        if isinstance(truth, PointTruth) and truth.strata:
            sample = os.path.realpath(str(self.truth))
            if sample in map(os.path.realpath, paths_among(self.examples)):
                raise InputError(
                    f"{truth.source} is the accuracy sample, and a map that has learnt its points "
                    "would score too well on them. Leave it out of --examples."
                )
        zones = None
        if self.zones is not None:
            from fuzzyseg.zones.reading import open_zones

            zones = open_zones(self.zones, mosaic.grid, self.params.output.zone_field)
        inputs = Inputs(mosaic, self.params, model, previous, truth, examples, zones, self.command)
        inputs.check_class_settings(model)
        return inputs

    @property
    def has_truth(self) -> bool:
        """`bool(self.truth)` would raise for a GeoDataFrame."""
        return bool(self.truth) if isinstance(self.truth, str) else self.truth is not None

    def _read_examples(self, mosaic: Mosaic, executor: Executor) -> Examples | None:
        if not as_list(self.examples):
            return None
        if self.model or self.previous:
            raise InputError(EXAMPLES_WITH_MODEL)
        examples = read_examples(self.examples, mosaic.grid, self.params.evaluate, executor)
        examples.check_classes(examples.pixels["code"], "on the scene")
        return examples

    def open_mosaic(self, model: FittedModel | None = None) -> Mosaic:
        """A satellite product opens in the bands and units of the model, by default its own."""
        layout = self.band_axis, self.spacing
        open_for = partial(as_mosaic, self.image, self.params.input, *layout, self.mask)
        model = model or loaded(self.model)
        mosaic = open_for(model) if model else open_for_refit(open_for, loaded(self.previous))
        if self.area is None:
            return mosaic
        from fuzzyseg.io.area.clipping import clipped

        return clipped(mosaic, self.area)

    def mosaic_identity(self) -> str:
        parts = self.image if isinstance(self.image, list | tuple) else [self.image]
        given = *parts, self.mask, self.area
        is_in_files = all(isinstance(each, str | os.PathLike | None) for each in given)
        if self.identity is None and not is_in_files:
            return uuid.uuid4().hex
        return self.identity or ""


def open_for_refit(
    open_for: Callable[[FittedModel | None], Mosaic], previous: FittedModel | None
) -> Mosaic:
    """Open for a new fit that keeps the class numbers of `previous`.

    A model of format 1 would have fill and cloud left in. The new fit masks them, unless that
    changes the bands.
    """
    if previous and previous.format_version == 1:
        with suppress(InputError):
            mosaic = open_for(previous.model_copy(update={"format_version": FORMAT_VERSION}))
            previous.places_in(mosaic)
            return mosaic
    return open_for(previous)


def loaded(given: str | Path | FittedModel | None) -> FittedModel | None:
    return FittedModel.load(given) if isinstance(given, str | os.PathLike) else given
