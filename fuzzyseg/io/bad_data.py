"""What files say of their own bad data: ranges of valid values, and layers of quality flags."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

ValidRange = tuple[float, float]

_QUALITY = re.compile(
    r"(?<![a-z0-9])(?:(?:b|summary|detailed)?qa(?:\d\d)?|qc|dqf|scl|c?fmask|udm2?|msk|cl[mp]|"
    r"(?:cloud|data)?[ _]?mask|q?flags?|pixel[ _]reliability|state[ _](?:1km|500m)|"
    r"(?:pixel|vi)[ _]?(?:quality|qa)|(?:quality|qa|qc)[ _]?(?:level|band|flags?|pixel)|"
    r"quality[ _](?:assessment|assurance)|cloud[ _]?prob(?:ability)?|cs_cdf)(?![a-z0-9])"
    r"|^quality$",
    re.IGNORECASE,
)
# These two are left for `re` to compile when they are needed, as most inputs need neither.
_ANCILLARY = (
    r"(?i)(?<![a-z0-9])(?:(?:view|sun|solar|sensor)[ _]?(?:zenith|azimuth)|[sv][za]a|angle|"
    r"(?:projected)?(?:local)?[ _]?incidence[ _]?angle(?:fromellipsoid)?|aot|wvp|tci_[rgb]|"
    r"st_(?:atran|cdist|drad|emis|emsd|trad|urad)|b_(?:detector|opaque|cirrus|snow)|"
    r"layover_?shadow(?:mask)?)(?![a-z0-9])|^(?:quality_|(?:lat|lon)(?:itude|gitude)?$)|"
    # These end a name, or come before a date or a reducer: `red_cloud_free` is still red.
    r"(?<![a-z0-9])(?:clouds?|(?:cloud[ _]?)?shadows?|cloud[ _]?(?:score|transform)|cs|dark_pixels|"
    r"count|n(?:um)?_?obs(?:ervations)?|(?<![a-z]{4}[ _])probability)"
    r"(?=$|[ _](?:\d|band |(?:median|mean|min|max)$))"
)

_NOT_GROUND = (
    r"(?i)(?:(?:opaque|thick|thin|dense|dilated|confident)_)?"
    r"(?:cloud[sy]?|cirrus|cloud_?shadows?|cldice|bad|invalid|missing|fill|no_?data)"
    r"(?:_(?:data|quality|value|pixel|contaminated|detected|(?:high|medium)_probability))?"
)


@dataclass(frozen=True)
class Flags:
    """Codes that rule a pixel out. Called on (1, …) stored numbers, it tells where none applies."""

    codes: tuple[tuple[int, int], ...]
    """Pairs of a bit mask, and the value that those bits have."""
    meanings: str

    def __call__(self, stored: np.ndarray) -> np.ndarray:
        # xarray turns codes with a fill value into floats.
        is_known = stored[0] == stored[0]
        codes = np.where(is_known, stored[0], 0).astype(np.int64)
        return ~(is_known & np.any([codes & mask == value for mask, value in self.codes], axis=0))


def bad_flags(attributes: Mapping[str, Any]) -> Flags | None:
    """The codes whose CF `flag_meanings` plainly say cloud or bad data."""
    meanings = attributes.get("flag_meanings", "")
    meanings = meanings.split() if isinstance(meanings, str) else list(map(str, meanings))
    masks, values = (
        [int(number) for number in parse_numbers(attributes.get(key))]
        for key in ("flag_masks", "flag_values")
    )
    masks, values = masks or [-1] * len(values), values or masks
    if not len(meanings) == len(masks) == len(values):
        return None
    bad = [at for at, meaning in enumerate(meanings) if re.fullmatch(_NOT_GROUND, meaning)]
    codes = tuple((masks[at], values[at]) for at in bad)
    return Flags(codes, ", ".join(meanings[at] for at in bad)) if bad else None


def is_quality_name(name: str) -> bool:
    """Whether a band or variable is named as flags about the others, and not as a measurement."""
    return bool(_QUALITY.search(name))


def is_ancillary_name(name: str) -> bool:
    """Whether Earth Engine or SNAP exports a band of that name beside those of the ground."""
    return bool(re.search(_ANCILLARY, name))


def holds_flags(attributes: Mapping[str, Any]) -> bool:
    """Whether a variable's CF attributes say that its values are codes.

    A measurement may list a few codes too, for cloud or water, but then it has a unit.
    """
    is_coded = "flag_values" in attributes and attributes.get("units") in (None, "", "1", "none")
    standard_name = str(attributes.get("standard_name"))
    return is_coded or "flag_masks" in attributes or standard_name.endswith("_flag")


def bad_bands(usable: Any, count: int) -> list[bool]:
    """From a list like ENVI's `bbl`, which has 0 for a bad band. One of another length is stale."""
    numbers = parse_numbers(usable)
    return (numbers == 0).tolist() if len(numbers) == count else [False] * count


def stated_range(attributes: Mapping[str, Any]) -> np.ndarray | None:
    """CF's `valid_range`, or `valid_min` and `valid_max`, in the type that the file gives."""
    both = parse_numbers(attributes.get("valid_range"))
    low, high = (parse_numbers(attributes.get(key)) for key in ("valid_min", "valid_max"))
    if len(both) == 2:
        return both
    if len(low) != 1 and len(high) != 1:
        return None
    is_whole = all(end.dtype.kind in "iu" for end in (low, high) if len(end))
    limit = np.iinfo(np.int64).max if is_whole else math.inf
    return np.array([*low[:1].tolist(), -limit][:1] + [*high[:1].tolist(), limit][:1])


def parse_numbers(given: Any) -> np.ndarray:
    """Attributes come as arrays, or as text such as `{0,100}`."""
    if isinstance(given, str):
        words = re.findall(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", given)
        given = [int(word) if word.lstrip("+-").isdigit() else float(word) for word in words]
    numbers = np.ravel(() if given is None else given)
    return numbers if numbers.dtype.kind in "iuf" else np.empty(0)


def stored_range(
    stated: np.ndarray, dtype: np.dtype, scale: float = 1, offset: float = 0
) -> ValidRange | None:
    """A stated range in a variable's stored numbers. None if it makes no sense.

    CF wants it in those already, but a range of floats on packed integers is in physical units.
    """
    if stated.dtype.kind == "i" and dtype.kind == "u" and stated[1] < 0:
        stated = stated.astype(dtype)  # Classic NetCDF has no unsigned types: −6 stands for 250.
    low, high = stated.tolist()
    if dtype.kind in "iu" and stated.dtype.kind == "f" and (scale, offset) != (1, 0):
        low, high = sorted(np.rint((np.array([low, high]) - offset) / scale).tolist())
    return (low, high) if low < high else None


def copied_range(tags: Mapping[str, str], dtype: str) -> ValidRange | None:
    """The range that a GeoTIFF kept from its NetCDF or HDF, unless it was converted since."""
    if not any(key.startswith("valid_") for key in tags) or (stated := stated_range(tags)) is None:
        return None
    if stated.dtype.kind == "f" or "int" not in dtype or "complex" in dtype:
        suits = stated.dtype.kind == "f" and dtype.startswith("float")
    else:
        ends = [end for end in stated.tolist() if abs(end) < np.iinfo(np.int64).max]
        suits = all(np.iinfo(dtype).min <= end <= np.iinfo(dtype).max for end in ends)
    return stored_range(stated, np.dtype(dtype)) if suits else None


def array_range(array: Any, scale: float, offset: float) -> ValidRange | None:
    """The valid range of a DataArray's own values, which xarray may have unpacked."""
    stated, encoding = stated_range(array.attrs), array.encoding
    if stated is None:
        return None
    packed = np.dtype(encoding.get("dtype", array.dtype))
    if encoding.get("_Unsigned") in ("true", "True") and packed.kind == "i":
        packed = np.dtype(f"u{packed.itemsize}")
    if not encoding.keys() & {"scale_factor", "add_offset"}:
        # Arithmetic on an unpacked array drops its encoding, but keeps the range of its integers.
        is_stale = packed.kind == "f" and not encoding and _has_short_integers(array.attrs)
        return None if is_stale else stored_range(stated, packed, scale, offset)
    scale, offset = float(encoding.get("scale_factor", 1)), float(encoding.get("add_offset", 0))
    if (stored := stored_range(stated, packed, scale, offset)) is None:
        return None
    # Half a step keeps the range's own ends, however they were rounded in unpacking.
    slack = 0.5 if packed.kind in "iu" else 0
    low, high = sorted(end * scale + offset for end in (stored[0] - slack, stored[1] + slack))
    return low, high


def _has_short_integers(attributes: Mapping[str, Any]) -> bool:
    """As a packed file gives its range. Someone who types one in gets 64 bits."""
    ends = (parse_numbers(attributes.get(key)) for key in ("valid_range", "valid_min", "valid_max"))
    return any(end.dtype.kind in "iu" and end.itemsize < 8 for end in ends)
