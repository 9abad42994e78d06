"""Which bands of two inputs measure the same thing, going by their names."""

import re
from collections.abc import Sequence

from fuzzyseg.mosaic import Mosaic, spelling

SPECTRUM = (
    *("coastal", "blue", "green", "yellow", "red", "rededge", "rededge1", "rededge2", "rededge3"),
    *("nir", "nir08", "nir09", "swir", "swir1", "swir16", "swir2", "swir22"),
    *("hh", "hv", "vv", "vh"),
)
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
"""Not from `calendar`, whose names follow the locale: these are stored in models."""
ABSENT = -1
_SYNONYMS = {
    "r": "red",
    "g": "green",
    "b": "blue",
    "nearinfrared": "nir",
    "swir1": "swir16",
    "swir2": "swir22",
}
_KNOWN = re.compile(rf"b\d{{1,3}}a?|{'|'.join(SPECTRUM)}|nir[89]")
_PLACEHOLDER = re.compile(r"band\d+")


def without_period(name: str) -> str:
    """`red`, of a band that a composite calls `May red` or `2024-05-01 red`."""
    return name.split(" ")[-1]


def is_spectral_name(name: str) -> bool:
    """Whether it mentions a satellite's band, as `B4`, `2024_red` and `Sigma0_VV` do."""
    return bool(_KNOWN.fullmatch(_meanings([name])[0]))


def match_bands(wanted: Sequence[str], mosaic: Mosaic) -> list[int] | None:
    """Where each wanted band lies among a mosaic's, or None if they are not the same bands.

    Names decide, in any case and order. Where they tell nothing, as numbers and dates do,
    positions decide, unless a name contradicts them.
    """
    if tuple(wanted) == mosaic.band_names:
        return list(range(len(wanted)))
    aliases = {_meaning(alias): _meaning(name) for alias, name in mosaic.band_aliases.items()}
    theirs = _meanings(mosaic.band_names)
    ours = [name if name in theirs else aliases.get(name, name) for name in _meanings(wanted)]
    is_named = not all(map(_PLACEHOLDER.fullmatch, ours))
    if is_named and all(theirs.count(name) == 1 for name in ours):
        return [theirs.index(name) for name in ours]
    if len(ours) != len(theirs):
        return None
    for our, their in zip(ours, theirs, strict=True):
        are_known = _KNOWN.fullmatch(our) and _KNOWN.fullmatch(their)
        # B4 may well be red, but it is not B8, and red is not nir.
        are_rivals = are_known and our[1:2].isdigit() == their[1:2].isdigit()
        if our != their and (are_rivals or their in ours or our in theirs):
            return None
    return list(range(len(ours)))


def match_months(wanted: Sequence[str], mosaic: Mosaic) -> list[int] | None:
    """Like `match_bands`, but a month that a monthly composite lacks is `ABSENT`, not an error."""
    theirs = mosaic.band_names
    if not all(name.partition(" ")[0] in MONTHS for name in (*wanted, *theirs)):
        return match_bands(wanted, mosaic)
    months = {name.partition(" ")[0] for name in theirs}
    shared = [name for name in wanted if name.partition(" ")[0] in months]
    if not shared or not set(shared) <= set(theirs):
        return match_bands(wanted, mosaic) if shared == list(wanted) else None
    return [theirs.index(name) if name in theirs else ABSENT for name in wanted]


def _meaning(name: str) -> str:
    plain = spelling(name).replace("-", "")
    return _SYNONYMS.get(plain, plain)


def _meanings(names: Sequence[str]) -> list[str]:
    """Names such as `2024-05-01_red` or `SR_B4` count as the band that they mention."""
    mentioned = []
    for name in names:
        words = [_meaning(word) for word in re.split(r"[\W_]+", name) if len(word) > 1]
        known = [word for word in (_meaning(name), *words) if _KNOWN.fullmatch(word)]
        mentioned.append(known[0] if known else _meaning(name))
    return mentioned if len(set(mentioned)) == len(names) else list(map(_meaning, names))


def listed_bands(names: Sequence[str]) -> str:
    shown = ", ".join(names[:13]) + (", …" if len(names) > 13 else "")
    return f"{len(names)} band{'s' * (len(names) != 1)} ({shown})"
