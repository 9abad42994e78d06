"""Keeping one of several copies or processings of the same acquisition."""

from collections import defaultdict
from collections.abc import Sequence

from fuzzyseg.geometry.georeference import points_across, same_crs
from fuzzyseg.io.mosaic.placement import pixel_size
from fuzzyseg.io.products.declaration import Acquisition
from fuzzyseg.io.products.images import open_layer_image


def without_repeats(acquisitions: Sequence[Acquisition]) -> tuple[list[Acquisition], list[str]]:
    """The best copy of each: at the surface, with its mask and most bands, newest, unpacked."""
    rivals = defaultdict(list)
    for each in acquisitions:
        mission = each.product.title.removesuffix(" top of atmosphere").split(" L")[0]
        rivals[mission, each.date, each.place or each.name].append(each)
    kept: list[Acquisition] = []
    repeats = []
    for group in rivals.values():
        best: list[Acquisition] = []
        for each in sorted(group, key=_merit, reverse=True):
            if any(_repeats(each, better) for better in best):
                repeats.append(each.name)
            else:
                best.append(each)
        kept += best
    return kept, repeats


def _merit(acquisition: Acquisition) -> tuple:
    is_unpacked = not any(layer.file.member for layer in acquisition.layers.values())
    return (
        not acquisition.product.is_top_of_atmosphere,
        (len(acquisition.bands), len(acquisition.layers)),
        (acquisition.version, len(acquisition.side_files), is_unpacked, acquisition.sources),
    )


def _repeats(acquisition: Acquisition, better: Acquisition) -> bool:
    """Sentinel-2 can split one tile of one day between two products, which differ only in name.

    And copies of one product may have been cut to different places, or had `_clip` added.
    """
    is_alike = (acquisition.product, acquisition.version) == (better.product, better.version)
    if is_alike and not acquisition.name.startswith(better.name):
        return False
    layers = (each.layer_of(each.bands[0]) for each in (acquisition, better))
    ours, theirs = (open_layer_image(layer.file).grid for layer in layers if layer)
    if not same_crs(ours.crs, theirs.crs):
        return False
    slack = max(pixel_size(ours), pixel_size(theirs))
    axes = zip(points_across(ours, None, 2), points_across(theirs, None, 2), strict=True)
    return all(b.min() - slack <= a.min() and a.max() <= b.max() + slack for a, b in axes)
