"""Tells fill from ground. Fill is a sentinel over solid areas, which noisy data meets abruptly."""

from dataclasses import replace

import numpy as np

from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.io.fill.evidence import FRINGE, FillEvidence
from fuzzyseg.io.fill.rule import Fill
from fuzzyseg.io.fill.sentinels import (
    BELOW_AIR,
    BRIGHTEST,
    HIGH,
    LIMITS,
    LOW,
    SLACK,
    WHITES,
    Kind,
    Sentinels,
)
from fuzzyseg.io.fill.shapes import closed, dilated, grown, in_runs, in_sight
from fuzzyseg.io.fill.windows import Windows, on_the_rim, spread_over
from fuzzyseg.mosaic import Block, Mosaic

UNSEEN = (0, -999, 1e20)
"""Sentinels common enough to look out for, though the windows showed none."""
MOST_CANDIDATES = 3
MARGIN_CONTACT = 0.08
"""The least share of a file's edge that a margin takes up, if not a corner."""


def find_fills(mosaic: Mosaic, sentinels: Sentinels, kind: Kind) -> tuple[Fill, ...]:
    """The fills of one kind that a file or band set holds."""
    if kind == "margin":
        return _margins(mosaic, sentinels)
    windows = Windows.read(mosaic, spread_over(mosaic))
    # Where a file has two fills, neither counts as the data that borders the other.
    fills: list[Fill] = []
    for number in _candidates(windows.block, sentinels):
        if fill := _judged(Fill(number, "solid"), mosaic, windows, sentinels, fills):
            fills.append(fill)
    return tuple(fills)


def _margins(mosaic: Mosaic, sentinels: Sentinels) -> tuple[Fill, ...]:
    """White, and black with a fringe. Most files are cleared by their outermost pixels."""
    rim = Windows.read(mosaic, on_the_rim(mosaic))
    outermost = np.flatnonzero(rim.frame)
    frame = rim.block.rearranged(lambda part: part.reshape(*part.shape[:-3], -1)[..., outermost])
    is_corner = rim.corners.ravel()[outermost]
    whites = () if sentinels.is_lossy else sentinels.listed("margin")
    exact = [Fill(number, "solid") for number in whites]
    smeared = [Fill(number, "solid", FRINGE[1]) for number in (0, 255)]
    candidates = [
        fill
        for fill in exact + (smeared if sentinels.is_lossy or sentinels.is_photo else [])
        if (held := fill.holds(frame, sentinels) | ~frame.has_data).mean() > MARGIN_CONTACT / 2
        or held[is_corner].any()
        or _may_be_a_limit(fill.number, frame, sentinels)
    ]
    if not candidates:
        return ()
    windows = Windows.read(mosaic, spread_over(mosaic))
    fills: list[Fill] = []
    for candidate in candidates:
        is_unlikely = candidate.fringe and not sentinels.is_lossy
        if any(fill.number == candidate.number for fill in fills) or (
            is_unlikely and not _was_jpeg(candidate.number, windows)
        ):
            continue
        if fill := _judged(candidate, mosaic, windows, sentinels, fills):
            fills.append(fill)
    return tuple(fills)


def _may_be_a_limit(number: float, frame: Block, sentinels: Sentinels) -> bool:
    """Outside colour images, the largest integer may fill holes too."""
    numbers = sentinels.stored(frame.values[0][frame.valid], 0)
    return not sentinels.is_lossy and sentinels.is_limit(number, numbers[numbers != number])


def _was_jpeg(number: float, windows: Windows) -> bool:
    """A fringe outlasts a change of format. Beyond it the fill is pure, unlike clipped ground."""
    equal = (windows.block.values == number).all(axis=0)
    pure = ~dilated(~equal, 10)
    if not ((equal & windows.frame).any() and pure.any()):
        return False
    is_faint = np.abs(windows.block.values.mean(axis=0, dtype=np.float32) - number) <= FRINGE[0]
    border = dilated(grown(pure, equal, 12)) & ~equal
    return bool(border.any() and is_faint[border].mean() > 0.5)


def _candidates(block: Block, sentinels: Sentinels) -> tuple[float, ...]:
    """The commonest sentinels, the furthest out first."""
    # Fill is in every band, so the fullest is enough to look for it in.
    band = 0 if block.present is None else int(block.present.sum(axis=(1, 2, 3)).argmax())
    first = block.values[band]
    repeats = np.zeros(first.shape, bool)
    repeats[..., 2:] = (first[..., 2:] == first[..., 1:-1]) & (first[..., 2:] == first[..., :-2])
    repeats[:, 2:] |= (first[:, 2:] == first[:, 1:-1]) & (first[:, 2:] == first[:, :-2])
    values, counts = np.unique(first[repeats & block.valid_by_band[band]], return_counts=True)
    numbers = sentinels.stored(values, band)[np.argsort(-counts, kind="stable")].astype(np.float64)
    is_suspect = np.isin(numbers, sentinels.listed("other")) | (numbers <= LOW) | (numbers >= HIGH)
    seen = numbers[is_suspect][:MOST_CANDIDATES].tolist()
    unseen = [n for n in UNSEEN if (n or sentinels.is_measured) and not np.isclose(seen, n).any()]
    ordered = sorted(seen, key=abs, reverse=True) + unseen
    return tuple(n for n in ordered if np.isfinite(sentinels.physical(n, 0)))


def _judged(
    fill: Fill, mosaic: Mosaic, windows: Windows, sentinels: Sentinels, known: list[Fill]
) -> Fill | None:
    def is_blank(block: Block) -> np.ndarray:
        return fill.holds(block, sentinels) & block.has_data

    number = fill.number
    is_declared = bool(fill.fringe) and number in sentinels.declared
    if sentinels.is_air(number) or (number in sentinels.declared and not is_declared):
        return None
    if is_declared:
        return replace(fill, fringe=FillEvidence.of(fill, windows.block, sentinels, known).fringe())
    blank = is_blank(windows.block)
    if not blank.any():
        return _unseen(fill, windows.block, sentinels, known)
    if np.count_nonzero(in_runs(blank)) < 0.2 * np.count_nonzero(blank):
        return None  # It is impulse noise, or noise that was clipped.
    windows = windows.with_borders(mosaic, is_blank)
    evidence = FillEvidence.of(fill, windows.block, sentinels, known)
    if not evidence.data.any():
        # A whole tile of sea is as blank as one beyond the footprint, unless it has colours.
        is_rare_white = number in WHITES and number not in BRIGHTEST
        is_lone_limit = len(mosaic.band_names) == 1 and number in LIMITS + BRIGHTEST
        is_doubtful = is_rare_white or is_lone_limit or not sentinels.is_measured
        return replace(fill, is_doubtful=is_doubtful)
    if sentinels.is_below_air(number) and evidence.is_in_hounsfield_units():
        return replace(fill, extent="every", ceiling=BELOW_AIR)
    if not evidence.could_be_fill():
        return None
    if fill.fringe:
        fill = replace(fill, fringe=evidence.fringe())
    else:
        fill = replace(fill, is_amid_data=evidence.is_amid_data())
    found = _with_extent(fill, mosaic, windows, evidence)
    if found and not (found.is_amid_data or found.fringe) and sentinels.may_be_chance(number):
        return replace(found, is_amid_data=_goes_higher(mosaic, sentinels, number))
    return found


def _goes_higher(mosaic: Mosaic, sentinels: Sentinels, number: float) -> bool:
    """Reads all of a lone band, since `Sentinels.met` goes by values that windows may miss."""
    blocks = map(mosaic.read, Tiles.for_reading(mosaic.grid.shape))
    return any((sentinels.stored(b.values[0][b.valid], 0) > number + SLACK).any() for b in blocks)


def _unseen(fill: Fill, block: Block, sentinels: Sentinels, known: list[Fill]) -> Fill | None:
    """Solid areas that lie between the windows are fill if the data keeps far from their value."""
    if fill.fringe or fill.number not in UNSEEN:
        return None
    thinned = block.rearranged(lambda part: part[..., ::16, :])
    evidence = FillEvidence.of(fill, thinned, sentinels, known)
    return (
        fill if evidence.data.any() and evidence.is_remote() and evidence.could_be_fill() else None
    )


def _with_extent(
    fill: Fill, mosaic: Mosaic, windows: Windows, evidence: FillEvidence
) -> Fill | None:
    """Which of a candidate's areas are fill, going by the borders of its margin and of the rest."""
    sentinels, is_white = evidence.sentinels, evidence.is_white()
    area, hidden = evidence.area, ~windows.block.has_data
    outside = in_sight(windows.outer, hidden) if hidden.any() else hidden
    edge = (windows.frame | dilated(outside)) & ~hidden
    contact = area[edge].mean() if edge.any() else 0
    margin = dilated(in_sight(windows.outer, area | hidden), 2) & area
    is_outer = contact > MARGIN_CONTACT or area[windows.corners].any()
    has_margin = is_outer and evidence.is_abrupt(margin)
    # Glare, and shadows once a fringe is allowed for, can be abrupt too. A footprint is smooth.
    if (is_white or fill.fringe) and (not has_margin or _is_ragged(margin, hidden)):
        return None
    if is_white:
        return fill.with_margin(mosaic, sentinels)

    inner, is_approached = area & ~margin, evidence.is_approached()
    # Clipped shadows can be as sharp as masked holes, but they are small.
    is_shadow = is_approached and inner.mean() < 0.02
    inner_is_ground = inner.any() and (is_shadow or evidence.is_abrupt(inner) is False)
    if has_margin and inner_is_ground and not mosaic.grid.is_volume:
        return fill.with_margin(mosaic, sentinels)
    is_abrupt = evidence.is_abrupt(area)
    if is_abrupt is None:
        is_abrupt = evidence.is_remote()
    if not is_abrupt or (is_shadow and not has_margin):
        return None
    if fill.fringe or fill.is_amid_data or is_approached or evidence.has_strays():
        return fill
    return replace(fill, extent="every", gappy=evidence.gappy())


def _is_ragged(area: np.ndarray, hidden: np.ndarray) -> bool:
    """Whether its border is full of narrow inlets."""
    beyond = ~(area | hidden)
    inlets, border = closed(area, 3) & beyond, dilated(area) & beyond
    return bool(np.count_nonzero(inlets) > 0.3 * np.count_nonzero(border))
