"""Everything needed to label a scene, frozen, as `model.json` stores it."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    PositiveInt,
    ValidationError,
    model_validator,
)

from fuzzyseg.errors import InputError
from fuzzyseg.io.bands import listed_bands, match_bands, match_months
from fuzzyseg.io.mosaic.selection import select_bands
from fuzzyseg.kernels.formulas import FARTHEST
from fuzzyseg.legend import Legend
from fuzzyseg.methods import METHODS
from fuzzyseg.methods.base import Classes
from fuzzyseg.mosaic import Block, Mosaic
from fuzzyseg.naming import Naming
from fuzzyseg.params import Params
from fuzzyseg.params.clustering import MAX_CLASSES, MethodName, SegmentParams
from fuzzyseg.preprocess.classifier import Classifier
from fuzzyseg.preprocess.clip import Clip
from fuzzyseg.preprocess.gaps import GapFiller
from fuzzyseg.preprocess.impulse import SwitchingMedian
from fuzzyseg.preprocess.recipe import FeatureStep
from fuzzyseg.preprocess.reference import Reference
from fuzzyseg.preprocess.scaling import Scaling
from fuzzyseg.preprocess.step import Step, bands_after, check_indices
from fuzzyseg.review import Review

FORMAT_VERSION = 2


def _frozen_numbers(given: object) -> np.ndarray:
    try:
        numbers = np.array(given, np.float64)
    except (TypeError, OverflowError) as error:
        raise ValueError("it should hold numbers") from error
    if not np.isfinite(numbers).all():
        raise ValueError("it should hold finite numbers")
    numbers.flags.writeable = False
    return numbers


Numbers = Annotated[np.ndarray, PlainValidator(_frozen_numbers), PlainSerializer(np.ndarray.tolist)]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Round(_Frozen):
    """One round of fitting."""

    objective: float
    centre_change: float
    """The furthest that a centre moved, relative to the data's spread."""
    membership_change: float


class Indices(_Frozen):
    """How well a number of classes suits the sample."""

    classes: int
    partition_coefficient: float
    partition_entropy: float
    xie_beni: float | None
    silhouette: float | None
    bic: float
    separation: float
    """Standard deviations between the two classes that stand least apart."""
    icl: float | None = None
    """Nats per smoothed pixel for its class and its value: the integrated completed likelihood."""


class FittedModel(_Frozen):
    format_version: Literal[1, 2] = 2
    """A loaded model keeps its version. Fields that it lacks default to how that one behaved."""
    method: MethodName
    centres: Numbers
    """A row per class, in the input's units."""
    band_names: tuple[str, ...]
    empty_bands: dict[int, str] = {}
    """The input's bands that were dropped before the fit, by their positions from 0."""
    picked_bands: tuple[PositiveInt, ...] = ()
    """Where its bands lay in the input, from 1, if `input.bands` picked them by position."""
    gap_filler: GapFiller | None = None
    """Without one, a pixel that lacks a band is not mapped."""
    steps: tuple[
        Annotated[SwitchingMedian | Clip | FeatureStep | Classifier, Field(discriminator="step")],
        ...,
    ]
    """What is done to the pixels before `scaling`, in order."""
    scaling: Scaling
    settings: SegmentParams
    scaled_centres: Numbers
    """The centres among the values that are clustered. Labelling uses these."""
    covariances: Numbers | None = None
    variance: float = Field(0.0, ge=0, allow_inf_nan=False)
    least_variance: float = Field(0.0, ge=0, allow_inf_nan=False)
    usual_costs: Numbers
    """Per class, the cost that 99% of its sample pixels stayed under. With a `classifier`, the
    same for their distance from the examples."""
    converged: bool
    history: tuple[Round, ...]
    selection: tuple[Indices, ...] = ()
    """The indices of each class count that `auto` tried."""
    naming: Naming = Naming()
    review: Review | None = None
    """How well the examples agree, for a model that was learnt from some."""
    notes: tuple[str, ...] = ()
    """What the user should hear about the fit."""
    reference: Reference | None = None
    """Without one, no scene is matched to the model."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        count = self.usual_costs.size
        if not 1 <= count <= MAX_CLASSES:
            raise ValueError(
                f"usual_costs should hold a value for each of 1 to {MAX_CLASSES} classes"
            )
        if self.method != self.settings.method:
            raise ValueError("method and settings.method differ")
        self.naming.check(count)
        needs_covariances = METHODS[self.method].has_covariances and not self.classifier
        if needs_covariances != (self.covariances is not None):
            raise ValueError(f"covariances do not suit the method {self.method}")
        if self.gap_filler and len(self.gap_filler.means) != len(self.band_names):
            raise ValueError("gap_filler should describe each of the bands")
        if self.reference:
            check_indices(len(self.band_names), self.reference.bands)
        features = self._features()
        expected = {
            "usual_costs": (count,),
            "centres": (count, len(self.band_names)),
            "scaled_centres": (count, features),
            "covariances": (count, features, features),
        }
        for name, shape in expected.items():
            if getattr(self, name) is not None and getattr(self, name).shape != shape:
                raise ValueError(f"{name} should have the shape {shape}")
        if np.abs(self.scaled_centres).max() > features * float(FARTHEST):
            raise ValueError("scaled_centres lie beyond any scaled pixel")
        if self.covariances is not None and not _are_covariances(self.covariances):
            raise ValueError("covariances should be symmetric and positive definite")
        return self

    def _features(self) -> int:
        """How many values a pixel has when it is clustered. Each step checks what it is given."""
        steps, bands = (*self.steps, self.scaling), len(self.band_names)
        # A model does not say whether it was fitted on an image or on a volume.
        with suppress(ValueError):
            return bands_after(steps, bands, axes=3)
        return bands_after(steps, bands, axes=2)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FittedModel) and self.model_dump() == other.model_dump()

    def __repr__(self) -> str:
        return f"<{self.method} model: {self.classes} classes, {len(self.band_names)} bands>"

    __str__ = __repr__

    @property
    def classes(self) -> int:
        return len(self.centres)

    @property
    def classifier(self) -> Classifier | None:
        """The last step of a model that was learnt from examples."""
        return self.steps[-1] if self.steps and isinstance(self.steps[-1], Classifier) else None

    @property
    def legend(self) -> Legend:
        """The map's classes, after the saved merges."""
        return self.naming.legend(self.classes)

    def named(self, params: Params) -> Self:
        """With the merges, names and colours of a run's parameters laid over its own."""
        return self.model_copy(update={"naming": self.naming.with_params(self.classes, params)})

    @property
    def learnt(self) -> Classes:
        return Classes(self.scaled_centres, self.variance, self.covariances, self.least_variance)

    @property
    def keeps_units(self) -> bool:
        """Whether `scaling` receives the input's own bands, so that it can be undone."""
        return keeps_units(self.steps)

    def to_json(self) -> str:
        return self.model_dump_json(indent=1) + "\n"

    def save(self, path: str | Path) -> None:
        Path(path).write_text(self.to_json(), encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            stored = json.loads(Path(path).read_bytes())
            version = stored.get("format_version") if isinstance(stored, dict) else None
            if isinstance(version, int) and version > FORMAT_VERSION:
                raise ValueError(f"its format, {version}, is from a newer release of fuzzyseg")
            return cls.model_validate(stored)
        except OSError as error:
            problem = "it must be a local file" if "://" in str(path) else str(error.strerror)
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}".lstrip(": ")
            problem = problem.replace("Value error, ", "")
        except (ValueError, RecursionError) as error:
            problem = str(error)
        raise InputError(
            f"Cannot read the model {path} ({problem}). Give the model.json that a run wrote."
        )

    def bands_of(self, mosaic: Mosaic) -> Mosaic:
        """The scene's bands that the model was fitted on, in the model's order."""
        return select_bands(mosaic, self.places_in(mosaic), self.band_names)

    def places_in(self, mosaic: Mosaic) -> list[int]:
        places = match_months(self.band_names, mosaic)
        if places is None and self.empty_bands:
            names = list(self.band_names)
            for at, name in sorted(self.empty_bands.items()):
                names.insert(at, name)
            if found := match_bands(names, mosaic):
                places = [place for at, place in enumerate(found) if at not in self.empty_bands]
        if places is None and max(self.picked_bands, default=np.inf) <= len(mosaic.band_names):
            picked = [position - 1 for position in self.picked_bands]
            if found := match_bands(self.band_names, select_bands(mosaic, picked)):
                places = [picked[at] for at in found]
        if places is None:
            raise InputError(
                f"The model was fitted on {listed_bands(self.band_names)}, but {mosaic.name} has "
                f"{listed_bands(mosaic.band_names)}. Pick the same bands with --bands, or fit a "
                "new model."
            )
        return places

    def without_extremes(self, block: Block) -> Block:
        """For statistics: the block with the values that the model clips marked as gaps."""
        clip = next((step for step in self.steps if isinstance(step, Clip)), None)
        return clip.within(block) if clip else block

    def fill_gaps(self, block: Block) -> Block:
        return block if self.gap_filler is None else self.gap_filler.fill(block)


def _are_covariances(matrices: np.ndarray) -> bool:
    try:
        factors = np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        return False
    # Cholesky reads one triangle only.
    error = np.abs(factors @ factors.swapaxes(1, 2) - matrices).max(axis=(1, 2))
    return bool((error <= 1e-4 * np.abs(matrices).max(axis=(1, 2))).all())


def by_mean(centres: np.ndarray) -> list[int]:
    """The order in which classes are numbered."""
    return np.argsort(centres.mean(axis=1), kind="stable").tolist()


def keeps_units(steps: Iterable[Step]) -> bool:
    return all(isinstance(step, SwitchingMedian | Clip) for step in steps)
