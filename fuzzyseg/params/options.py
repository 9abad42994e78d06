"""The keywords of the Python interface, typed so that an editor completes and checks them.

docs/parameters.md says what each means. `Any` marks those that take several spellings.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

from fuzzyseg.params import Params
from fuzzyseg.params.clustering import MethodName


class Options(TypedDict, total=False):
    band_axis: int | None
    spacing: Sequence[float] | None
    params: str | Path | Mapping[str, Any] | Params | None
    examples: Any
    preset: str | None
    seed: int
    tile: int | None
    workers: int | None
    memory: str | int | None
    scheduler: str | None
    device: Literal["cpu", "cuda"]

    segment: Mapping[str, Any]
    method: MethodName
    max_classes: int
    window: int
    window_mode: Literal["fixed", "coarse_to_fine", "adaptive"]
    fuzziness: float
    sweeps: int | Literal["auto"]
    exact: bool
    distance: Literal["squared", "absolute"]
    alpha: float | None
    beta: float | None
    sigma_space: float
    sigma_mean: float
    superpixel_size: int
    start: Literal["hierarchical", "kmeans++", "histogram", "fcm", "quarter", "hounsfield"]
    centres: Any
    restarts: int | None
    stop: Literal["memberships", "centres", "objective"]
    tolerance: float | None
    max_rounds: int

    input: Mapping[str, Any]
    bands: Any
    variables: Any
    series: int | None
    nodata: float | None
    detect_fill: bool
    area: Any
    mask: Any
    combine: Literal["auto", "bands", "tiles", "slices"]
    overlap: Literal["first", "last"]
    balance: Literal["auto", "never"]
    clouds: Literal["auto", "keep"]
    collection: str | None
    cloud_cover: float | None
    dates: str | None
    composite: Literal["median", "monthly", "stack"] | None
    crs: str | int | None
    resolution: float | None
    bounds: Any
    bbox: Any
    crop: Any
    downsample: int

    postprocess: Mapping[str, Any]
    merge: Any
    target: int | None
    edge_band: int
    threshold: float | Literal["otsu"] | None
    opening: int
    closing: int
    smooth: int
    min_confidence: float
    corrections: str | Path | None
    corrections_field: str
    fill_holes: bool | int | str
    min_size: int | str
    rejudge: bool

    denoise: Mapping[str, Any]
    impulse: Literal["auto", "always", "never"]
    min_bands: int | Literal["auto", "all"]

    normalize: Mapping[str, Any] | str
    per_band: bool | Literal["auto"]
    components: int | Literal["auto"]
    match: Literal["auto", "never"]

    output: Mapping[str, Any]
    names: Any
    colours: Any
    confidence: bool
    memberships: bool
    polygons: bool
    points: int
    questions: int
    zone_field: str | None
    report: bool

    features: Mapping[str, Any]
    bias_field: bool
    bias_stiffness: float
    median: int
    gaussian: float
    bilateral: float
    bilateral_range: float
    clahe: float
    clahe_cells: int
    grey: float
    lab: float
    rgb: Any
    decibels: float
    differences: Any
    coordinates: float
    mean: float
    deviation: float
    gradient: float
    orientation: float
    spots: float
    spot_shade: Literal["dark", "bright", "both"]
    spot_size: int

    evaluate: Mapping[str, Any]
    field: str | None
    background: bool
    unlabelled: float | None
    matching: Literal["auto", "one-to-one", "many-to-one"]
    boundaries: bool

    change: Mapping[str, Any]
    before_dates: str | None
    after_dates: str | None
    measure: Literal["auto", "ratio", "vector"]
    direction: Literal["both", "increase", "decrease"]
    smoothing: float
    calibrate: bool
