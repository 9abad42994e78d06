"""`compare.html`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from markupsafe import Markup

from fuzzyseg.legend import default_colour
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.report.advice import quoted
from fuzzyseg.report.charts import Series, line_chart
from fuzzyseg.report.comparison import NO_NOISE, Comparison, Entry, Figure, Noise, name_of
from fuzzyseg.report.gallery import Gallery
from fuzzyseg.report.page import render
from fuzzyseg.report.pictures import NODATA

BASELINE_GREYS = ("#444444", "#aaaaaa")
MOST_LINES = 8
"""With more, each method gets a chart of its own."""
STRENGTHS = {
    "impulse": "impulse density (%)",
    "gaussian": "Gaussian deviation (% of the range)",
    "speckle": "speckle deviation (% of the value)",
}

Line = Mapping[float, Figure]


def comparison_page(comparison: Comparison, mosaic: Mosaic, gallery: Gallery, winner: str) -> str:
    """`winner` is the path of the file with the best setting's parameters."""
    return render(
        "compare.html",
        comparison=comparison,
        mosaic=mosaic,
        gallery=gallery,
        curves=dict([*_against_noise(comparison), *_against_values(comparison)]),
        nodata=f"rgb{NODATA}",
        winner_option=f"--params {quoted(winner)}",
    )


def _against_noise(comparison: Comparison) -> Iterator[tuple[str, Markup]]:
    baselines = [entry for entry in comparison.entries if entry.variant.baseline]
    others = [entry for entry in comparison.entries if not entry.variant.baseline]
    groups = defaultdict(list)
    for entry in others:
        groups[f": {entry.variant.params.segment.method}" * (len(others) > MOST_LINES)].append(
            entry
        )
    for kind in dict.fromkeys(noise.kind for noise in comparison.noises[1:]):
        noises = [NO_NOISE, *(noise for noise in comparison.noises if noise.kind == kind)]

        def lines(entries: Sequence[Entry], noises: Sequence[Noise] = noises) -> dict[str, Line]:
            # Without truth, the map of the scene as given is its own reference.
            return {
                entry.variant.name: {
                    100 * noise.strength: Figure(mean or 0, spread)
                    for noise in noises
                    for mean, spread in [entry.outcomes[noise].figure("error")]
                }
                for entry in entries
            }

        for suffix, entries in groups.items():
            series = _series(lines(entries), lines(baselines), 100)
            yield (
                f"Error against {kind} noise{suffix}",
                line_chart(series, STRENGTHS[kind], "error (%)"),
            )


def _against_values(comparison: Comparison) -> Iterator[tuple[str, Markup]]:
    """For each swept key but the method, a line for each combination of the other keys."""
    measure, label, scale = (
        ("error", "error (%)", 100) if comparison.truth else ("bits_saved", "bits saved", 1)
    )
    baselines = [entry for entry in comparison.entries if entry.variant.baseline]
    others = [entry for entry in comparison.entries if not entry.variant.baseline]
    for key in list(others[0].variant.choices)[1:]:
        values = list(dict.fromkeys(entry.variant.choices[key] for entry in others))
        if len(values) < 2:
            continue
        places = dict(zip(values, _places(values), strict=True))
        lines: dict[str, dict[float, Figure]] = defaultdict(dict)
        for entry in others:
            rest = dict(entry.variant.choices)
            place = places[rest.pop(key)]
            lines[name_of(rest)][place] = entry.overall(measure)
        ends = min(places.values()), max(places.values())
        levels = {e.variant.name: dict.fromkeys(ends, e.overall(measure)) for e in baselines}
        names = {place: value for value, place in places.items()}
        chart = line_chart(_series(lines, levels, scale), key, label, x_names=names)
        yield f"{measure.replace('_', ' ').capitalize()} against {key}", chart


def _places(values: Sequence[str]) -> Iterable[float]:
    """Numbers stand at their values, and anything else at even steps."""
    try:
        return [float(value) for value in values]
    except ValueError:
        return range(len(values))


def _series(lines: Mapping[str, Line], baselines: Mapping[str, Line], scale: float) -> list[Series]:
    colours = (*map(default_colour, range(len(lines))), *BASELINE_GREYS)
    series = []
    for (name, line), colour in zip({**lines, **baselines}.items(), colours, strict=True):
        x = sorted(line)
        y, spread = ([scale * (line[at][part] or 0) for at in x] for part in (0, 1))
        series.append(Series(name, x, y, colour, spread, dashed=name in baselines))
    return series
