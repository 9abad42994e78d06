"""How much of a scene was not mapped, and why."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fuzzyseg.evaluate.no_data import NO_IMAGERY, OUTSIDE, count_causes
from fuzzyseg.evaluate.rounding import rounded
from fuzzyseg.execute.executor import Executor
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.store.layers import ClassMap

REASONS = "no_data", "too_few_bands", "unassigned"
PHRASES = {
    NO_IMAGERY: "has no imagery (nodata, fill, or outside the scenes)",
    "too_few_bands": "has too few bands (denoise.min_bands)",
    "unassigned": "was left unassigned by the clean-up",
}


def measure_coverage(
    mosaic: Mosaic, class_map: ClassMap, mapped: int, labelling: np.ndarray, executor: Executor
) -> dict[str, Any]:
    """The part of `metrics.json`. `labelling` has the pixel counts of a `TileSummary`."""
    total, (labelled, with_gaps, too_few_bands) = mosaic.grid.size, labelling.tolist()
    # Corrections may also give classes to pixels without data.
    unassigned = max(labelled - mapped, 0)
    too_few_bands = min(too_few_bands, total - mapped - unassigned)
    counts = total - mapped - unassigned - too_few_bands, too_few_bands, unassigned
    reasons = dict(zip(REASONS, counts, strict=True))
    causes = count_causes(mosaic, class_map, reasons["no_data"], executor)
    return {
        "unmapped": {
            "pixels": total - mapped,
            "share": rounded(1 - mapped / total),
            "reasons": {reason: rounded(n / total) for reason, n in reasons.items()},
            "causes_of_no_data": {cause: rounded(n / total) for cause, n in causes.items()},
        },
        "mapped_with_gaps": {"pixels": with_gaps, "share": rounded(with_gaps / total)},
    }


def unmapped_shares(metrics: Mapping[str, Any]) -> dict[str, float]:
    """Each cause's share of the area asked for."""
    unmapped, area = metrics["unmapped"], _area_share(metrics)
    shares = unmapped["causes_of_no_data"] | unmapped["reasons"] | {"no_data": 0, OUTSIDE: 0}
    return {cause: share / area for cause, share in shares.items() if share}


def describe_coverage(metrics: Mapping[str, Any]) -> list[str]:
    """Sentences for the command's output and the report. Their shares are of the area asked for."""
    shares, area = unmapped_shares(metrics), _area_share(metrics)
    where = " of the area" * (area < 1)
    lines = [f"Every pixel{where} was mapped."]
    if shares:
        reasons = (
            f"{_percent(share) if len(shares) > 1 else 'it'} {PHRASES.get(cause, f'is {cause}')}"
            for cause, share in shares.items()
        )
        lines = [
            f"Not mapped: {_percent(sum(shares.values()))}{where}, as {' and '.join(reasons)}."
        ]
    if share := metrics["mapped_with_gaps"]["share"]:
        lines.append(f"Mapped from only some of the bands: {_percent(share / area)}.")
    return lines


def _area_share(metrics: Mapping[str, Any]) -> float:
    return 1 - metrics["unmapped"]["causes_of_no_data"].get(OUTSIDE, 0)


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "under 0.1%"
