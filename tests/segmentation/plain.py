"""The methods as their formulas read, in float64, with NaN for nodata."""

from itertools import product

import numpy as np


def neighbours(planes, radius=1, spacing=(1, 1)):
    """(distance, Chebyshev distance, shifted planes) for each neighbour; NaN past the edge."""
    reach = [int(radius / step + 0.5) for step in spacing]
    padded = np.pad(planes, [(0, 0)] + [(r, r) for r in reach], constant_values=np.nan)
    for offset in product(*(range(-r, r + 1) for r in reach)):
        if any(offset):
            window = (
                slice(r + o, r + o + n)
                for r, o, n in zip(reach, offset, planes.shape[1:], strict=True)
            )
            lengths = np.abs(np.multiply(offset, spacing))
            yield np.linalg.norm(lengths), lengths.max(), padded[:, *window]


def stack(planes, radius=1, middle=False):
    return np.array([planes] * middle + [shifted for *_, shifted in neighbours(planes, radius)])


def distances(x, centres):
    return np.array([((x.T - centre) ** 2).sum(axis=-1).T for centre in centres])


def fuzzy(costs, m=2):
    weights = costs ** (-1 / (m - 1))
    return weights / weights.sum(axis=0)


def centres_of(u, y, m=2):
    known = np.isfinite(u[0])
    weights = u[:, known] ** m
    return weights @ y[:, known].T / weights.sum(axis=1, keepdims=True)


def flicm_sweep(d, u, m=2, **window):
    return fuzzy(
        d
        + sum(
            np.nan_to_num(sent) / (1 + s) for s, _, sent in neighbours((1 - u) ** m * d, **window)
        ),
        m,
    )


def flicm_converged(x, centres):
    u = fuzzy(distances(x, centres))
    for _ in range(400):
        u, before = flicm_sweep(distances(x, centres), u), u
        centres = centres_of(u, x)
        if np.nanmax(np.abs(u - before)) < 1e-5:
            break
    return u, centres


def fgfcm_image(x, radius=1):
    around = list(neighbours(x, radius))
    gaps = np.array([((x - other) ** 2).sum(axis=0) for *_, other in around])
    near = np.array([h for _, h, _ in around])[:, None, None]
    weights = np.exp(-near / 3 - gaps / (5 * np.nanmean(gaps, axis=0)))[:, None]
    return np.nansum(weights * stack(x, radius), axis=0) / np.nansum(weights, axis=0)


def reconstructed(x, steps):
    def opened(image):
        grown = np.nanmin(stack(image, middle=True), axis=0) + 0 * image
        for _ in range(steps):
            grown = np.minimum(np.nanmax(stack(grown, middle=True), axis=0), image)
        return grown

    return -opened(-opened(x))


def costs_and_pull(method, x, centres, radius=1, alpha=3.8):
    """`D` and `y` of the methods that need no sweeps."""
    d, mean = distances(x, centres), np.nanmean(stack(x, radius), axis=0)
    if method == "fcm_s":
        return d + alpha * np.nanmean(stack(d, radius), axis=0), (x + alpha * mean) / (1 + alpha)
    if method in ("fcm_s1", "fcm_s2"):
        z = (np.nanmean if method == "fcm_s1" else np.nanmedian)(stack(x, radius, True), axis=0)
        return d + alpha * distances(z, centres), (x + alpha * z) / (1 + alpha)
    y = {
        "fcm": lambda: x,
        "enfcm": lambda: (x + alpha * mean) / (1 + alpha),
        "fgfcm": lambda: fgfcm_image(x, radius),
        "frfcm": lambda: reconstructed(x, 16),
    }[method]()
    return distances(y, centres), y
