"""What a comparison found, and which setting wins."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import NamedTuple

from fuzzyseg.params import Params

Z_95 = 1.96
FEWEST_PIXELS = 5
"""A lead of no more pixels than this is never a win."""
SMALLEST_LEAD = 0.01
"""As a share of the best error, or in bits per pixel."""
BITS_PER_PIXEL = 8
"""About the most that one pixel's class can save or cost."""
MOST_NOISE_COLUMNS = 6


class Noise(NamedTuple):
    kind: str
    strength: float

    def __str__(self) -> str:
        return f"{self.kind} {100 * self.strength:g}%" if self.strength else "no added noise"


NO_NOISE = Noise("none", 0)


@dataclass(frozen=True)
class Variant:
    params: Params
    choices: Mapping[str, str]
    """The swept keys with their values as text, the method first."""
    baseline: str = ""
    """Its name, if it is one."""

    @property
    def name(self) -> str:
        return self.baseline or name_of(self.choices)


def name_of(choices: Mapping[str, str]) -> str:
    return ", ".join(
        value if key == "segment.method" else f"{key.removeprefix('segment.')}={value}"
        for key, value in choices.items()
    )


class Trial(NamedTuple):
    error: float | None
    """None for a map that is its own reference."""
    bits_saved: float
    iterations: int
    seconds: float


class Figure(NamedTuple):
    mean: float | None
    spread: float | None
    """The standard deviation over the seeds, if there were several."""

    @classmethod
    def of(cls, values: Iterable[float | None]) -> "Figure":
        known = [value for value in values if value is not None]
        return cls(fmean(known) if known else None, stdev(known) if known[1:] else None)


@dataclass(frozen=True)
class SettingScores:
    """Of one setting under one noise."""

    trials: Sequence[Trial]
    map: str
    """The first seed's, as a data URI."""

    def figure(self, measure: str) -> Figure:
        return Figure.of(getattr(trial, measure) for trial in self.trials)


@dataclass(frozen=True, eq=False)
class Entry:
    variant: Variant
    outcomes: Mapping[Noise, SettingScores]

    def overall(self, measure: str) -> Figure:
        """Each seed's mean over the added noises, or its figure on the scene itself if none."""
        judged = [each for noise, each in self.outcomes.items() if noise.strength]
        by_seed = zip(*(each.trials for each in judged or self.outcomes.values()), strict=True)
        return Figure.of(
            Figure.of(getattr(trial, measure) for trial in trials).mean for trials in by_seed
        )


@dataclass(frozen=True)
class Comparison:
    entries: Sequence[Entry]
    seeds: int
    truth: str | None
    """Its file's name."""
    notes: Sequence[str]
    pixels: int
    """How many each map is judged on."""

    @cached_property
    def ranking(self) -> list[Entry]:
        """The best first. Ties keep the order in which they were asked for."""
        measure, sign = ("error", 1) if self.truth else ("bits_saved", -1)
        return sorted(self.entries, key=lambda entry: sign * (entry.overall(measure).mean or 0))

    @property
    def winner(self) -> Entry:
        """The best by the figures, even where it is one of several `leaders`."""
        return self.ranking[0]

    @cached_property
    def leaders(self) -> list[Entry]:
        """The winner, and the settings that it leads by no more than chance could."""
        return [entry for entry in self.ranking if not self._is_beaten(entry)]

    def _is_beaten(self, entry: Entry) -> bool:
        figures = [
            each.overall("error" if self.truth else "bits_saved") for each in (self.winner, entry)
        ]
        best, other = (figure.mean or 0 for figure in figures)
        variance = sum((figure.spread or 0) ** 2 for figure in figures) / self.seeds
        if self.truth:
            # As two independent samples. A paired test would trust each pixel as fresh evidence,
            # although neighbouring pixels go wrong together.
            variance += (best * (1 - best) + other * (1 - other)) / self.pixels
            least = max(FEWEST_PIXELS / self.pixels, SMALLEST_LEAD * best)
        else:
            least = max(BITS_PER_PIXEL * FEWEST_PIXELS / self.pixels, SMALLEST_LEAD)
        return abs(other - best) > max(Z_95 * math.sqrt(variance), least)

    @property
    def headline(self) -> str:
        if not self.leaders[1:]:
            return f"The winner is {self.winner.variant.name}."
        names = "; ".join(entry.variant.name for entry in self.leaders[:5])
        more = f"; and {len(self.leaders) - 5} more" * (len(self.leaders) > 5)
        return f"There is no clear winner. These are too close to tell apart: {names}{more}."

    @property
    def noises(self) -> list[Noise]:
        return list(self.entries[0].outcomes)

    @property
    def tabulated_noises(self) -> list[Noise]:
        """The added noises that get a column of errors each. A mean hides who wins under which."""
        added = self.noises[1:]
        return added if 1 < len(added) <= MOST_NOISE_COLUMNS else []

    @property
    def rule(self) -> str:
        """What the error is measured against, and how the winner is chosen."""
        over = ", averaged over the added noises" if self.noises[1:] else ""
        if self.truth:
            return (
                f"Error is the share of the pixels labelled in {self.truth} that a map gets wrong. "
                f"The lowest is best{over}."
            )
        error = (
            "the error is not accuracy: it is the share of pixels that added noise or another seed "
            "moves to another class than in the same setting's first map of the scene as given"
            if over or self.seeds > 1
            else "there is no error to measure (--noise or --seeds would measure steadiness)"
        )
        return (
            f"No truth was given, so {error}. The best map saves the most bits in describing "
            f"the scene{over}. Specks and blurred edges both cost bits, but look at the maps too."
        )

    def rows(self) -> Iterator[dict[str, object]]:
        """One for each setting and noise, for the CSV file."""
        keys = self.entries[0].variant.choices
        for rank, entry in enumerate(self.ranking, 1):
            variant = entry.variant
            choices = {key: variant.choices.get(key) for key in keys if key != "segment.method"}
            for noise, outcome in entry.outcomes.items():
                row: dict[str, object] = {"rank": rank, "setting": variant.name}
                row |= {"method": variant.params.segment.method, **choices}
                row |= {"noise": noise.kind, "strength": noise.strength, "seeds": self.seeds}
                for measure in Trial._fields:
                    figures = (each and round(each, 6) for each in outcome.figure(measure))
                    row |= dict(zip((measure, f"{measure}_spread"), figures, strict=True))
                row["error_against"] = self.truth or "own map without added noise"
                yield row | {"tied_for_best": bool(self.leaders[1:]) and entry in self.leaders}
