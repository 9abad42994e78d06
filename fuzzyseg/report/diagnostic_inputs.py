"""What the diagnosis knows of a run, and the remedies that several symptoms share."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fuzzyseg.fitting.initialise import RESTARTS
from fuzzyseg.methods import hmrf, smooth
from fuzzyseg.model import FittedModel
from fuzzyseg.params import Params
from fuzzyseg.report.map_statistics import MapStatistics
from fuzzyseg.report.previews import SMOOTHING_STEPS

Remedies = dict[str, object]
"""Settings as `--set` takes them, the likeliest first, and whether each applies to the run."""


@dataclass(frozen=True)
class DiagnosticInputs:
    params: Params
    """With the model's own `segment` section."""
    model: FittedModel
    metrics: Mapping[str, Any]
    statistics: MapStatistics
    unsure: float
    """The share of pixels whose top membership is under a half."""
    sizes: np.ndarray
    """The pixels of each of the model's classes, before clean-up."""
    fitted_here: bool
    is_change: bool

    @property
    def learnt_here(self) -> bool:
        """Whether the classes come from this scene. Fixed ones, such as defects, may be absent."""
        return self.fitted_here and bool(self.model.history)

    @property
    def may_be_unevenly_lit(self) -> bool:
        """Whether a bias field could be estimated: on a scan or photograph with positive values."""
        means = [mean or 0 for entry in self.metrics["classes"] for mean in entry["mean"] or ()]
        is_on_a_map = "hectares" in self.metrics or self.is_change
        is_picture = not is_on_a_map and len(self.model.band_names) <= 3
        return is_picture and min(means, default=0) > 0 and not self.params.features.bias_field

    @cached_property
    def nearest_classes(self) -> tuple[int, int, float]:
        """Two of the model's classes, and how many of their own deviations lie between them."""
        centres, shapes = self.model.scaled_centres, self.model.covariances
        first, second = np.triu_indices(len(centres), 1)
        steps = centres[first] - centres[second]
        if shapes is None:
            # Xie and Beni's index is the classes' variance over the smallest squared gap.
            nearest, overlap = (steps**2).sum(axis=1).argmin(), self.metrics["validity"]["xie_beni"]
            return (
                first[nearest] + 1,
                second[nearest] + 1,
                0 if overlap is None else max(overlap, 1e-6) ** -0.5,
            )
        # Eight times Bhattacharyya's distance, as classes that share a centre may differ in shape.
        pooled, volumes = (shapes[first] + shapes[second]) / 2, np.linalg.slogdet(shapes)[1]
        squares = (steps * np.linalg.solve(pooled, steps[..., None])[..., 0]).sum(axis=1)
        squares += 4 * np.linalg.slogdet(pooled)[1] - 2 * (volumes[first] + volumes[second])
        nearest = squares.argmin()
        return first[nearest] + 1, second[nearest] + 1, max(squares[nearest], 0) ** 0.5

    @cached_property
    def fewer_classes(self) -> Remedies:
        return {f"segment.classes={self.model.classes * 3 // 4}": self.model.classes > 2}

    @cached_property
    def less_fuzziness(self) -> Remedies:
        segment = self.params.segment
        return {"segment.fuzziness=2": segment.fuzziness > 2 and segment.method != "hmrf"}

    @cached_property
    def less_smoothing(self) -> Remedies:
        segment, features, clean = (
            self.params.segment,
            self.params.features,
            self.params.postprocess,
        )
        beta = self.model.settings.beta
        if beta is None:
            beta = smooth.BETA if segment.method == "smooth" else hmrf.BETA
        return {
            "postprocess.min_size=0": clean.min_size,
            "postprocess.fill_holes=false": clean.fill_holes,
            "segment.window=3": segment.window > 3,
            **{f"features.{key}=0": getattr(features, key) for key in SMOOTHING_STEPS},
            **{
                f"postprocess.{key}=0": getattr(clean, key)
                for key in ("opening", "closing", "smooth")
            },
            **self.less_fuzziness,
            f"segment.sigma_space={segment.sigma_space / 2:g}": segment.method == "smooth",
            f"segment.beta={beta / 2:.2g}": beta and segment.method in ("hmrf", "smooth"),
            "segment.method=hmrf": segment.method != "hmrf",
        }

    @cached_property
    def more_restarts(self) -> Remedies:
        restarts = self.params.segment.restarts or RESTARTS
        return {f"segment.restarts={4 * restarts}": restarts <= 64}
