"""What one pixel computes, in float32, for every device.

A sweep gives each class a cost: the pixel's own, plus a weighted sum of the messages
that its neighbours sent in the sweep before. Memberships are the costs' affinities,
normalised. The methods differ only in their `Rule`.
"""

import hashlib
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload, register_jitable

f32 = np.float32

# No reassociation or approximate division: a pixel must round alike wherever it is in a tile.
MATH = {"contract", "nnan", "ninf", "nsz"}
formula = register_jitable(fastmath=MATH, error_model="numpy", forceinline=True)

LOG2_E = f32(1.4426950408889634)
LN_2 = f32(0.6931471805599453)
# Scaled data spreads over about 1, so this stands for zero while 1 / TINY stays finite.
TINY = f32(1e-30)
FARTHEST = f32(1e6)
LOWEST_POWER = f32(-60)


def digest_with(folder: Path) -> str:
    """For kernels' names, as Numba's cache misses edits to callees in other files."""
    paths = sorted([*Path(__file__).parent.glob("*.py"), *folder.glob("*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:8]


class Family(IntEnum):
    FLICM = 0
    """Fuzzy c-means memberships; neighbours send (1 − u)^m · cost."""
    SMOOTH = 1
    """Fuzzy c-means memberships; neighbours send (1 − u)²."""
    GIBBS = 2
    """Memberships in proportion to exp(−cost); neighbours send u."""


FLICM, SMOOTH, GIBBS = (int(family) for family in Family)


class Rule(NamedTuple):
    family: Family
    fuzziness: float = 2.0

    @property
    def takes_powers(self) -> bool:
        """Whether `m` needs logarithms, which m = 2 and the Gibbs family avoid."""
        return self.family != Family.GIBBS and self.fuzziness != 2

    @property
    def exponent(self) -> float:
        """1 / (m − 1), kept finite so that m = 1 gives hard k-means memberships."""
        return 1 / max(self.fuzziness - 1, 1e-9)


def _conversion(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Compiled for plain numbers only. The CPU's lanes bring their own."""
    overload(function, strict=False, jit_options={"forceinline": True})(
        lambda x: function if isinstance(x, types.Number) else None
    )
    return function


@_conversion
def bits_of(x: f32) -> np.int32:
    return f32(x).view(np.int32)


@_conversion
def from_bits(x: np.int32) -> f32:
    return np.int32(x).view(f32)


@_conversion
def as_float(x: np.int32) -> f32:
    return f32(np.int32(x))


@formula
def exp2(x: f32) -> f32:
    """2^x to six digits, floored at 2^−60 to keep clear of slow denormals.

    A polynomial, because a call to the maths library would stop the loop vectorising.
    """
    x = max(x, LOWEST_POWER)
    shifted = x + f32(12582912)  # Adding 1.5 · 2^23 leaves round(x) in the low bits.
    t = x - (shifted - f32(12582912))
    tail = f32(0.05550713) + t * (f32(0.009675541) + t * f32(0.001327647))
    fraction = f32(1) + t * (f32(0.6931470) + t * (f32(0.2402212) + t * tail))
    return from_bits(bits_of(fraction) + (bits_of(shifted) << 23))


@formula
def log2(x: f32) -> f32:
    """log2 of a non-negative number to six digits, exact at 1."""
    bits = bits_of(x)
    whole = (bits - 0x3F3504F3) >> 23  # Leaves a mantissa in [√½, √2).
    mantissa = from_bits(bits - (whole << 23))
    t = (mantissa - f32(1)) / (mantissa + f32(1))
    square = t * t
    series = f32(2.8853913) + square * (f32(0.9614706) + square * f32(0.5989738))
    return as_float(whole) + t * series


@formula
def power(x: f32, exponent: f32) -> f32:
    return exp2(exponent * log2(max(x, TINY)))


@formula
def scaled(value: float, offset: float, factor: float, low: f32, high: f32) -> f32:
    return min(max(f32((value - offset) * factor), low), high)


@formula
def student_cost(mahalanobis: f32, floor: f32, tail: f32, freedom: f32) -> f32:
    """−ln of a Student-t density, where floor = ½·ln|Σ| and tail = (ν + bands) / 2."""
    return floor + tail * LN_2 * log2(f32(1) + mahalanobis * (f32(1) / freedom))


@formula
def student_trust(cost: f32, floor: f32, tail: f32, freedom: f32) -> f32:
    """(ν + bands) / (ν + q), recovered from `student_cost`: low for outliers."""
    return f32(2) * tail / freedom * exp2((floor - cost) * (LOG2_E / tail))


@formula
def affinity(family: int, cost: f32) -> f32:
    """An unnormalised membership for m = 2, or for Gibbs costs that start from 0."""
    if family == GIBBS:
        return exp2(-LOG2_E * cost)
    return f32(1) / max(cost, TINY)


@formula
def sharpened(affinity: f32, highest: f32, exponent: f32) -> f32:
    """An affinity for any other m. Dividing by the highest stops overflow when m is near 1."""
    return power(affinity / highest, exponent)


@formula
def message(family: int, takes_powers: bool, membership: f32, cost: f32, fuzziness: f32) -> f32:
    if family == GIBBS:
        return membership
    doubt = f32(1) - membership
    if family == SMOOTH:
        return doubt * doubt
    return (power(doubt, fuzziness) if takes_powers else doubt * doubt) * cost


@formula
def objection(cost: f32) -> f32:
    """A Gibbs pixel's first message: its evidence against a class, as a negative membership.

    Evidence adds up over a window where early votes would lock noise in. The cap keeps a
    sure neighbour from erasing a thin line.
    """
    return f32(-0.5) * min(cost, f32(4))


@formula
def centre_weight(takes_powers: bool, membership: f32, fuzziness: f32) -> f32:
    """u^m: how hard a pixel pulls on a fuzzy c-means centre."""
    return power(membership, fuzziness) if takes_powers else membership * membership
