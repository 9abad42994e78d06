"""How much disk a run takes."""

import shutil

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.execute.planning import readable
from fuzzyseg.geometry.box import Box
from fuzzyseg.labelling.overview import OVERVIEW_SIDE
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params import Params
from fuzzyseg.params.postprocess import PostprocessParams
from fuzzyseg.store.folders import DiskFolder, Folder

# Compressed bytes per pixel of a speckled map. Smooth maps take less.
LABEL_BYTES = 0.35
FRACTION_BYTES = 0.8
# Two rounds of float32 memberships, for each class.
EXACT_BYTES = 8
# A float32 band with its overviews, once in the file and once waiting to be put in order.
IMAGE_BYTES = 8
PROBES = 256


def disk_needed(
    mosaic: Mosaic,
    params: Params,
    classes: int | str,
    resumed: bool = False,
    on_cluster: bool = False,
) -> int:
    """Bytes at the peak, if every pixel holds data. `resumed` leaves out the raw tiles."""
    count = classes if isinstance(classes, int) else params.segment.max_classes
    planes = count * params.output.memberships
    raw = LABEL_BYTES + FRACTION_BYTES * (1 + planes) + EXACT_BYTES * count * params.segment.exact
    cleaning = LABEL_BYTES * (params.postprocess != PostprocessParams())
    exported = LABEL_BYTES + FRACTION_BYTES * (params.output.confidence + planes)
    exported += IMAGE_BYTES * len(mosaic.band_names) * params.output.composite
    # On a cluster, `result.zarr` holds copies of the saved chunks, and not links to them.
    exported += (LABEL_BYTES + FRACTION_BYTES * (1 + planes)) * on_cluster
    # Three display bands of about two bytes, and a byte for each class.
    overview = min(mosaic.grid.size, OVERVIEW_SIDE**2) * (6 + count)
    saved = 0 if resumed else mosaic.grid.size * raw + overview
    return round(saved + mosaic.grid.size * (cleaning + exported))


def free_disk(out: Folder) -> int | None:
    """None for a bucket."""
    if not isinstance(out, DiskFolder):
        return None
    return shutil.disk_usage(next(p for p in (out.path, *out.path.parents) if p.exists())).free


def check_disk(
    mosaic: Mosaic,
    params: Params,
    classes: int | str,
    out: Folder,
    resumed: bool,
    on_cluster: bool = False,
) -> None:
    needed, free = disk_needed(mosaic, params, classes, resumed, on_cluster), free_disk(out)
    if free is None or needed <= free:
        return
    # Nodata takes next to no room, and a mosaic may be mostly that.
    needed = round(needed * _valid_share(mosaic))
    if needed > free:
        raise InputError(
            f"This job needs about {readable(needed)} of disk, and {out} has {readable(free)} "
            "free. Free some space, or choose another --out."
        )


def _valid_share(mosaic: Mosaic) -> float:
    places = np.random.default_rng(0).integers(mosaic.grid.shape, size=(PROBES, 3)).tolist()
    pixels = (Box.of_pixel(place) for place in sorted(places))
    return sum(mosaic.read(pixel).has_data.item() for pixel in pixels) / PROBES
