"""Fuzzy c-means (Bezdek 1981), and the parts of it that other methods replace."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from fuzzyseg.geometry.box import NO_REACH, Triple, add_reaches
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.kernels import CPU, Backend
from fuzzyseg.kernels.coefficients import CostModel
from fuzzyseg.kernels.formulas import Family, Rule
from fuzzyseg.kernels.schedule import Schedule
from fuzzyseg.kernels.sums import ClassSums
from fuzzyseg.mosaic import Block
from fuzzyseg.params.clustering import SegmentParams
from fuzzyseg.preprocess.sample import Place


@dataclass(frozen=True)
class Classes:
    """What fitting learns, in scaled units."""

    centres: np.ndarray
    """(class, band)."""
    variance: float = 0.0
    """The mean squared distance of a pixel from its own centre."""
    covariances: np.ndarray | None = None
    """(class, band, band), for methods that learn them."""
    least_variance: float = 0.0
    """A floor under those covariances: the variance of the data's quantisation."""

    @cached_property
    def whiteners(self) -> np.ndarray:
        """Per class, the lower triangular matrix that turns its covariance into the identity."""
        return np.tril(np.linalg.inv(np.linalg.cholesky(np.asarray(self.covariances))))

    @cached_property
    def half_log_dets(self) -> np.ndarray:
        """Per class, ½·ln|covariance|: the cost of a pixel at the centre."""
        return -np.log(np.diagonal(self.whiteners, axis1=1, axis2=2)).sum(axis=1)

    def reordered(self, order: list[int]) -> "Classes":
        shapes = None if self.covariances is None else self.covariances[order]
        return replace(self, centres=self.centres[order], covariances=shapes)


@dataclass(frozen=True)
class Field:
    """A scaled block as a method's kernels take it: contiguous, and finite at nodata."""

    values: np.ndarray
    """(band, z, y, x) float32 from which distances are measured."""
    valid: np.ndarray
    centre_values: np.ndarray | None = None
    """The values that centres are means of, if they are others."""
    shared_cost: np.ndarray | None = None
    """(z, y, x): a cost that every class pays alike, which softens the memberships."""
    gradient: np.ndarray | None = None
    """(z, y, x): the squared gradient, for adaptive windows."""


@dataclass(frozen=True)
class Method:
    """The steps of fuzzy c-means. `costs` and `sweep` are the E step, `sums` and `update` the M.

    With `d = ‖x − v‖²`, memberships are `u ∝ d^(−1/(m−1))` and centres `v = Σ u^m·x / Σ u^m`.
    """

    settings: SegmentParams
    grid: Grid
    backend: Backend = CPU

    tolerance: ClassVar[float] = 1e-4
    """Where fitting stops, unless the user says."""
    auto_sweeps: ClassVar[range] = range(1, 2)
    """The sweep counts that `auto` chooses from."""
    has_covariances: ClassVar[bool] = False
    """Whether its classes have covariances."""
    softens: ClassVar[bool] = False
    """Whether it reports the square roots of its memberships, normalised."""

    @property
    def filters(self) -> bool:
        """Whether `prepare` reads the pixels, which it does on the host."""
        return self.filter_reach != NO_REACH

    @property
    def can_label_in_one_pass(self) -> bool:
        """Whether `cost_model`, `schedule`, `strength` and `softens` say all that labelling needs.

        If so, tiles take a quicker way that never calls `prepare`, `costs`, `sweep` or `finish`.
        """
        return False

    @property
    def radius(self) -> int:
        return self.settings.window // 2

    @property
    def window_reach(self) -> Triple:
        return self.grid.reach(self.radius)

    @property
    def filter_reach(self) -> Triple:
        """How far `prepare` and `finish` read, together."""
        return NO_REACH

    @property
    def halo(self) -> Triple:
        return add_reaches(self.filter_reach, self.schedule.reach)

    @property
    def rule(self) -> Rule:
        return Rule(Family.FLICM, self.settings.fuzziness)

    @cached_property
    def schedule(self) -> Schedule:
        """The sweeps that label a tile."""
        return Schedule(self.rule)

    def prepare(self, block: Block, place: Place) -> Field:
        return Field(block.values, block.valid)

    def first_classes(
        self, centres: np.ndarray, points: np.ndarray, nearest: np.ndarray
    ) -> Classes:
        """Classes to start from. (band, point) values and their classes give any covariances."""
        return Classes(centres)

    def cost_model(self, classes: Classes) -> CostModel:
        return CostModel.by_distance(classes.centres)

    def costs(self, field: Field, classes: Classes) -> np.ndarray:
        """(class, z, y, x): each pixel's own cost."""
        costs = self.backend.costs(field.values, self.cost_model(classes))
        if field.shared_cost is not None:
            costs += field.shared_cost
        return costs

    def strength(self, classes: Classes) -> float:
        """A factor on the schedule's weights that is only known once the classes are."""
        return 1.0

    def sweep(
        self, field: Field, classes: Classes, costs: np.ndarray, start: np.ndarray | None = None
    ) -> np.ndarray:
        """Memberships from the costs. Given a `start`, take one round of fitting further."""
        return self.backend.sweep(costs, field.valid, self.schedule)

    def finish(self, memberships: np.ndarray, field: Field) -> np.ndarray:
        """The memberships that are reported, from those that fitting uses."""
        return self.backend.soften(memberships) if self.softens else memberships

    def sums(
        self,
        field: Field,
        classes: Classes,
        counts: np.ndarray,
        memberships: np.ndarray,
        previous: np.ndarray,
        costs: np.ndarray,
    ) -> ClassSums:
        values = field.values if field.centre_values is None else field.centre_values
        return self.backend.class_sums(
            values, counts, memberships, previous, costs, self.cost_model(classes), self.rule
        )

    def update(self, classes: Classes, sums: ClassSums) -> Classes:
        weights = np.maximum(sums.weights, np.finfo(float).tiny)
        return replace(
            classes,
            centres=classes.centres + sums.shifts / weights[:, None],
            variance=float(sums.objectives.sum() / weights.sum()),
        )

    def field_on_device(self, field: Field) -> Field:
        move = self.backend.to_device
        return Field(**{name: move(part) for name, part in vars(field).items() if part is not None})


class Fcm(Method):
    """Fuzzy c-means itself, which replaces none of those steps."""

    @property
    def can_label_in_one_pass(self) -> bool:
        return True


class KMeans(Fcm):
    """Hard memberships, the limit of fuzzy c-means as m nears 1. It is here as a baseline."""

    @property
    def rule(self) -> Rule:
        return Rule(Family.FLICM, 1.0)
