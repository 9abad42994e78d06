"""The tissues of a CT scan, placed by their Hounsfield units.

Bone is the upper tail of a real scan's values rather than a cluster of them, so fitting gives its
class to fat or to the voxels that are part air.
"""

import numpy as np

from fuzzyseg.fitting.fit_sample import FitSample
from fuzzyseg.model import FittedModel
from fuzzyseg.params import Params
from fuzzyseg.params.clustering import SegmentParams
from fuzzyseg.params.loading import read_preset, with_overrides
from fuzzyseg.preprocess.noise import robust_deviation
from fuzzyseg.preprocess.sample import Sample

AIR, FAT = -900.0, -100.0
SOFT_TISSUE = (-30.0, 300.0)
"""The range that holds soft tissue, with or without contrast agent."""
BONE_BEGINS = (100.0, 350.0)
"""The lowest and highest threshold for bone. Noise, contrast agent and dense bone raise it."""
NOT_HOUNSFIELD_NOTE = (
    "segment.start=hounsfield needs one band in Hounsfield units, 3 or 4 classes, no features, "
    "and a method other than hmrf. The classes were fitted as clusters, so bone may not be one."
)
TISSUES_NOTE = (
    "This is a CT scan, so its classes are tissues, placed by their Hounsfield units. "
    "Give --classes N to cluster its values instead."
)
CLUSTERS_NOTE = (
    "This is a CT scan, and bone is seldom a cluster of its values. "
    "For air, soft tissue and bone, use --preset ct."
)


def settings_for_ct(params: Params, sample: Sample) -> tuple[Params, str] | None:
    """The `ct` preset for a CT scan, with fat if it has any, unless the user chose otherwise."""
    if params.segment.start == "hounsfield" or params.segment.centres or not _is_ct(sample):
        return None
    if params.segment.model_dump() != SegmentParams().model_dump():
        return params, CLUSTERS_NOTE
    has_fat = np.mean(np.abs(sample.pixels() - FAT) < 40) > 0.02
    segment = read_preset("ct")["segment"] | {"classes": 4 if has_fat else 3}
    return with_overrides(params, {"segment": segment}), TISSUES_NOTE


def _is_ct(sample: Sample) -> bool:
    """Whether it is one band of a scan, most of it at the values of air and of soft tissue."""
    if not sample.place.grid.spacing_in_mm or len(sample.block.values) != 1:
        return False
    values = sample.pixels()
    air, soft = (np.mean(np.abs(values - level) < 200) for level in (AIR, 0))
    return bool(min(air, soft) > 0.05 and air + soft > 0.7)


def tissue_centres(fit_sample: FitSample, count: int | str) -> np.ndarray | None:
    """Air, fat if there are four classes, soft tissue and bone, or None if they do not apply."""
    if count not in (3, 4) or len(fit_sample.scaling.offsets) != 1:
        return None
    values = fit_sample.scaling.backward(fit_sample.points.T).ravel()
    soft = values[(values > SOFT_TISSUE[0]) & (values < SOFT_TISSUE[1])]
    if values.min() > SOFT_TISSUE[0] or len(soft) < len(values) / 100:
        return None
    middle = float(np.median(soft))
    # Fat widens the lower side of the peak, and spongy bone the upper.
    spread = min(robust_deviation(part - middle) for part in (soft, soft[soft > middle]))
    threshold = np.clip(middle + 3 * spread, *BONE_BEGINS)
    if (bone := values[values > threshold]).size:
        # Dense bone blurs into its neighbours, and its true edge is halfway up.
        threshold = np.clip((middle + np.median(bone)) / 2, threshold, BONE_BEGINS[1])
    # A voxel goes to the nearest centre, so the threshold lies halfway to bone's.
    return np.array([AIR, *[FAT] * (count == 4), middle, 2 * threshold - middle])[:, None]


def tissue_names(model: FittedModel) -> dict[int, str]:
    """By class number. There are none unless `tissue_centres` placed the model's classes."""
    if model.settings.start != "hounsfield" or model.history:
        return {}
    names = "air", *["fat"] * (model.classes == 4), "soft tissue", "bone"
    return dict(zip((np.argsort(model.centres[:, 0]) + 1).tolist(), names, strict=False))
