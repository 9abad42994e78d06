"""Figures whose digits do not depend on the order in which tiles were added up."""


def rounded(value: float, digits: int = 9) -> float:
    """Round to significant digits, few enough that the error of float64 sums stays out of them."""
    # Means of whole numbers often end in exactly 5. Clearing the noise first settles such ties.
    settled = float(f"{value:.{digits + 2}g}")
    return float(f"{settled:.{digits}g}") + 0.0


def ratio(part: float, whole: float) -> float | None:
    """None where it is undefined, since JSON has no NaN."""
    return float(part / whole) if whole else None
