"""Printing a benchmark's table, and putting it in its place in the docs."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def markdown(rows):
    columns = list(dict.fromkeys(column for row in rows for column in row))
    cells = [[_cell(row.get(column, "")) for column in columns] for row in rows]
    return "".join(
        f"| {' | '.join(line)} |\n" for line in [columns, ["---"] * len(columns), *cells]
    )


def publish(name, rows, page=PAGE):
    """Replace what stands between `<!-- name -->` and `<!-- end -->`."""
    print(table := markdown(rows))
    _replace(name, lambda _: table, page)


def publish_rows(name, rows, page=PAGE):
    """The same, but rows that begin with another cell stay."""

    def merged(table):
        lines = [*table[0].splitlines(keepends=True), *markdown(rows).splitlines(keepends=True)]
        return "".join({line.split("|")[1]: line for line in lines}.values())

    _replace(name, merged, page)


def _replace(name, table, page):
    place = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    page.write_text(place.sub(table, page.read_text("utf-8"), count=1), "utf-8")


def _cell(value):
    if isinstance(value, float):
        return f"{value:.2f}" if value < 10 else f"{value:.1f}" if value < 100 else f"{value:,.0f}"
    return str(value)
