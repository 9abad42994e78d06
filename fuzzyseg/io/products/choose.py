"""Which bands to read from acquisitions that may differ in sensor, and in what was downloaded."""

from collections.abc import Sequence

from fuzzyseg.errors import InputError
from fuzzyseg.io.products.declaration import SYNONYMS, Acquisition, ProductBand, layer_key
from fuzzyseg.io.products.known import PRODUCTS

Choice = dict[str, list[ProductBand]]
"""For each common name, that band of each acquisition."""

_COMMON_NAMES = {band.name for product in PRODUCTS for band in product.bands}


def is_common_name(name: str) -> bool:
    return name in _COMMON_NAMES


def is_band_of(name: str, acquisition: Acquisition) -> bool:
    """Whether the product has such a band, or the download such a layer."""
    return _declared(name, acquisition) is not None


def default_bands(acquisitions: Sequence[Acquisition]) -> tuple[Choice, list[str]]:
    """The land bands that every acquisition has, or else any that they share. Also notes."""
    offered = [band for each in acquisitions for band in each.bands]
    land = list(dict.fromkeys(band.name for band in offered if band.default))
    for names in (land, [band.name for band in offered]):
        shared = {name: _in_each(name, acquisitions) for name in names}
        choice = dict(found for found in shared.values() if found)
        if choice:
            break
    else:
        first, other = min(acquisitions, key=_count), max(acquisitions[::-1], key=_count)
        raise InputError(
            f"The products have no band in common: {first.name} has {_names(first)}, and "
            f"{other.name} has {_names(other)}. Download the same bands of each, or give fewer."
        )
    order = acquisitions[0].product.bands
    choice = dict(sorted(choice.items(), key=lambda item: order.index(item[1][0])))
    lost = [name for name in land if not shared.get(name)]
    if not lost:
        return choice, []
    lacking = next(each for each in acquisitions if not _in_each(lost[0], [each]))
    return choice, [f"Left out, as not every product has them ({lacking.name}): {', '.join(lost)}."]


def named_bands(
    wanted: Sequence[int | str], acquisitions: Sequence[Acquisition], needed_by: str
) -> Choice:
    """Bands by common name, by the product's own, or by position among those downloaded."""
    choice: Choice = {}
    for given in wanted:
        meanings = {_meaning(given, each, needed_by): each for each in acquisitions}
        if isinstance(given, str) and _is_common_name_or_synonym(given):
            name = given
        elif len(meanings) > 1:
            (first, one), (second, other), *_ = meanings.items()
            raise InputError(
                f"Band {given} is {first} in {one.name}, but {second} in {other.name}. "
                "Name it by its common name."
            )
        else:
            [name] = meanings
        found = _in_each(name, acquisitions)
        assert found, "`_meaning` has found it in each."
        choice[found[0]] = found[1]
    return choice


def _meaning(given: int | str, acquisition: Acquisition, needed_by: str) -> str:
    bands = acquisition.bands
    if isinstance(given, int):
        band = bands[given - 1] if given <= len(bands) else None
    else:
        band = _declared(given, acquisition)
    if band and acquisition.layer_of(band):
        return band.name
    lack = f"has no band {given!r}"
    if band:
        lack = f"was downloaded without its band {band.own_name} ({band.name})"
    raise InputError(
        f"{acquisition.name} {lack}, which {needed_by} needs. It has {_names(acquisition)}."
    )


def _declared(name: str, acquisition: Acquisition) -> ProductBand | None:
    product = acquisition.product
    alike = (own for own, others in SYNONYMS.items() if name.casefold() in others)
    band = next(filter(None, map(product.band, (name, *alike))), None)
    if band is None and layer_key(name) in acquisition.layers:
        return ProductBand(name, name)
    return band


def _in_each(
    name: str, acquisitions: Sequence[Acquisition]
) -> tuple[str, list[ProductBand]] | None:
    """A band of every acquisition, and its name."""
    bands = [_declared(name, each) for each in acquisitions]
    # Landsat's near infrared is the match of Sentinel-2's narrow B8A, not of its B08.
    if len({band.name for band in bands if band}) > 1:
        narrow = [each.product.band("nir08") for each in acquisitions]
        if name.casefold() in ("nir", "nir08") and _all_there(narrow, acquisitions):
            bands = narrow
        elif name.casefold() == "nir08":
            bands = [_declared("nir", each) for each in acquisitions]
    if not _all_there(bands, acquisitions):
        return None
    present = [band for band in bands if band]
    return min(band.name for band in present), present


def _all_there(bands: Sequence[ProductBand | None], acquisitions: Sequence[Acquisition]) -> bool:
    return all(band and each.layer_of(band) for band, each in zip(bands, acquisitions, strict=True))


def _is_common_name_or_synonym(name: str) -> bool:
    name = name.casefold()
    return name in _COMMON_NAMES or any(name in others for others in SYNONYMS.values())


def _count(acquisition: Acquisition) -> int:
    return len(acquisition.bands)


def _names(acquisition: Acquisition) -> str:
    return ", ".join(
        band.name if band.own_name.lower() == band.name else f"{band.own_name} ({band.name})"
        for band in acquisition.bands
    )
