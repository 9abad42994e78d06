"""Dates in the names of files and bands."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime

ANY_YEAR = r"(?:19[7-9]|20[0-3])\d"
YEAR = rf"(?<!\d)({ANY_YEAR})"
# The surest first, since a name may also say when it was processed or ordered. A time of day may
# follow a date directly.
FORMS = (
    # Landsat's scene IDs, and the names of its orders and of its files before 2012.
    (rf"(?<=L[CEMOT]\d{{7}})({ANY_YEAR})(\d{{3}})(?=[A-Z]{{3}}\d\d)", "%Y %j"),
    (rf"(?<=L[CEMOT]0\d{{7}})({ANY_YEAR})(\d\d)(\d\d)(?=\d\d(?:T\d|RT))", "%Y %m %d"),
    (rf"(?<=\d{{6}}_\d{{3}})({ANY_YEAR})(\d\d)(\d\d)(?!\d)", "%Y %m %d"),
    # MODIS and VIIRS: a day of the year, then perhaps a time or the last day of a period.
    (
        rf"(?:(?<=\b[ATV])|(?<=_A)|(?<=doy)){YEAR}(\d{{3}})(?:\d{{6}}|{ANY_YEAR}[0-3]\d\d)?(?!\d)",
        "%Y %j",
    ),
    (rf"{YEAR}(?:[-_.:](\d\d)[-_.:](\d\d)|(\d\d)(\d\d)(?:\d{{4}}|\d{{6}})?)(?!\d)", "%Y %m %d"),
    (rf"{YEAR}(\d{{3}})(?!\d)", "%Y %j"),
    (rf"{YEAR}[-_.]?(\d\d)(?!\d)", "%Y %m"),
    # Not a picture's size, nor the end of a date that could be day or month first.
    (rf"(?<!\dx)(?<!\d[-_.]\d\d[-_.]){YEAR}(?![\dx])", "%Y"),
)
DAY_FORMS = 6
"""How many of them tell the day."""
MONTH_WORDS = (
    *("jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?"),
    *("aug(?:ust)?", "sep(?:t|tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?"),
)
_SEASONS = "spring", "summer", "autumn", "fall", "winter"


def date_in(texts: Iterable[str], forms: int = len(FORMS)) -> date | None:
    """The first of the most exact dates that the texts hold. Only year-first dates count."""
    texts = list(texts)
    for pattern, layout in FORMS[:forms]:
        for found in (found for text in texts for found in re.finditer(pattern, text)):
            with suppress(ValueError):
                return datetime.strptime(" ".join(filter(None, found.groups())), layout).date()
    return None


def dates_of_series(names: Sequence[str], by_year: bool) -> Sequence[date | None]:
    """For names that `date_in` finds no day in: days that end in the year, months, or years.

    Whether the day or the month comes first shows only where some name rules one order out.
    """
    found = [re.search(rf"(?<!\d)(\d\d)[-_.](\d\d)[-_.]({ANY_YEAR})(?!\d)", n) for n in names]
    if not any(found):
        forms = len(FORMS) if by_year else DAY_FORMS + 1
        return [_date_in_words(name) or date_in([name], forms) for name in names]
    texts, readings = [" ".join(each.groups()) if each else "" for each in found], set()
    for layout in "%d %m %Y", "%m %d %Y":
        with suppress(ValueError):
            readings.add(tuple(datetime.strptime(text, layout).date() for text in texts))
    return readings.pop() if len(readings) == 1 else [None] * len(names)


def _date_in_words(name: str) -> date | None:
    """As in `May_2024`, `2024-may-31` and `31MAY2024`."""
    day = r"(?<!\d)(0[1-9]|[12]\d|3[01])(?!\d)"
    for month, word in enumerate(MONTH_WORDS, 1):
        found = re.search(rf"(?i)(?:{day}[-_. ]?)?(?<![a-z]){word}(?![a-z])[-_. ]?(?:{day})?", name)
        if found and (year := re.search(rf"{YEAR}(?!\d)", name)):
            with suppress(ValueError):
                return date(int(year[1]), month, int(found[1] or found[2] or 1))
    return None


def time_of_year(name: str) -> str | None:
    """The month or season that a name spells out."""
    words = (*MONTH_WORDS, *_SEASONS)
    return next((w for w in words if re.search(rf"(?i)(?<![a-z]){w}(?![a-z])", name)), None)


def without_days(text: str) -> str:
    """What a name says besides its dates."""
    for pattern, _ in FORMS[:DAY_FORMS]:
        text = re.sub(pattern, "", text)
    return text.strip(" _-.")
