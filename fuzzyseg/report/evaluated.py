"""What a report is made from."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fuzzyseg.execute.executor import Executor
from fuzzyseg.labelling.labeller import Labeller
from fuzzyseg.labelling.summary import TileSummary
from fuzzyseg.legend import Legend
from fuzzyseg.model import FittedModel
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params import Params
from fuzzyseg.params.command import Command
from fuzzyseg.store.layers import ClassMap

if TYPE_CHECKING:
    from fuzzyseg.report.transitions import Transitions


@dataclass(frozen=True)
class EvaluatedMap:
    """A map with its metrics, whose layers can still be read."""

    params: Params
    given: bool
    """Whether the model was given, rather than fitted on this scene."""
    labeller: Labeller
    raw: ClassMap
    summary: TileSummary
    final: ClassMap
    legend: Legend
    metrics: dict[str, Any]
    timings: dict[str, float]
    notes: list[str]
    executor: Executor
    command: Command
    transitions: "Transitions | None" = None

    @property
    def model_is_fixed(self) -> bool:
        """Whether other settings would leave the model as it is."""
        # With transitions, the settings of a fit go to the dates' classes, not to the change map.
        return (self.given and not self.command.refits) or bool(self.transitions)

    @property
    def mosaic(self) -> Mosaic:
        return self.labeller.mosaic

    @property
    def model(self) -> FittedModel:
        return self.labeller.model
