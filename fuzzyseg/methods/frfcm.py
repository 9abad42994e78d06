"""Fast and robust fuzzy c-means (Lei et al. 2018)."""

import numpy as np

from fuzzyseg.geometry.box import Triple, add_reaches
from fuzzyseg.kernels.cpu.compiling import RUN, kernel
from fuzzyseg.kernels.formulas import f32
from fuzzyseg.methods.base import Field, Method
from fuzzyseg.methods.neighbours import Flattened
from fuzzyseg.mosaic import Block
from fuzzyseg.preprocess.median import window_median
from fuzzyseg.preprocess.sample import Place

STEPS, STEPS_IN_VOLUMES = 16, 4
"""Steps of reconstruction. Run to its end it would reach any distance, and need any halo."""
BOTTOM = f32(-1e30)


class FrFcm(Method):
    """Open and close by reconstruction, cluster, then median-filter the memberships."""

    @property
    def dilations(self) -> int:
        return STEPS_IN_VOLUMES if self.grid.is_volume else STEPS

    @property
    def filter_reach(self) -> Triple:
        return add_reaches(*[self.grid.reach(1)] * 2 * (1 + self.dilations), self.window_reach)

    def prepare(self, block: Block, place: Place) -> Field:
        flat = Flattened(block.valid.shape, self.grid.reach(1))
        live = flat.line(block.valid[None], 0)[0] > 0
        bands = flat.line(block.values, 0)
        for band in bands:
            # Closing is opening the negative.
            opened = _open(band, live, flat.offsets, self.dilations)
            band[:] = -_open(-opened, live, flat.offsets, self.dilations)
        return Field(flat.block(np.where(live, bands, f32(0))), block.valid)

    def finish(self, memberships: np.ndarray, field: Field) -> np.ndarray:
        raw = Block(self.backend.to_host(memberships), self.backend.to_host(field.valid))
        medians = window_median(raw, self.window_reach) * raw.valid
        total = sum(medians[1:], medians[0])
        # Where three hard classes meet, every median can be 0.
        return self.backend.to_device(np.divide(medians, total, out=raw.values, where=total > 0))


def _open(band: np.ndarray, live: np.ndarray, offsets: np.ndarray, steps: int) -> np.ndarray:
    """Erode, then grow back under the band. Nodata neither erodes nor carries growth."""
    ceiling, grown, spare = np.where(live, band, BOTTOM), *np.full((2, len(band)), BOTTOM)
    _dilate(np.where(live, -band, BOTTOM), np.full_like(band, -BOTTOM), offsets, grown)
    grown = np.where(live, -grown, BOTTOM)
    for _ in range(steps):
        _dilate(grown, ceiling, offsets, spare)
        grown, spare = spare, grown
    return grown


@kernel
def _dilate(line: np.ndarray, ceiling: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    """The window's maximum, held under a ceiling."""
    for at in range(offsets[-1], len(line) - offsets[-1], RUN):
        top, limit = out[at : min(at + RUN, len(line) - offsets[-1])], ceiling[at:]
        for j in range(0, len(offsets), 3):
            a, b, c = (
                line[at + offsets[j] :],
                line[at + offsets[j + 1] :],
                line[at + offsets[j + 2] :],
            )
            for x in range(len(top)):
                top[x] = min(max(top[x] if j else BOTTOM, a[x], b[x], c[x]), limit[x])
