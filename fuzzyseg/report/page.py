"""The templates, and how figures are written in them."""

import re
from contextlib import suppress
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from jinja2.bccache import Bucket, FileSystemBytecodeCache

from fuzzyseg.geometry.area import area_texts
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params.writing import yaml_lines

HERE = Path(__file__)
MISSING = "–"


def render(template: str, **context: Any) -> str:
    """Fill in a file of `templates`. Text is escaped; only charts and macros are markup."""
    text = _environment().get_template(template).render(context)
    # A file's name may hold bytes that are not UTF-8.
    return text.encode(errors="replace").decode()


def percent(share: float | None, digits: int = 1) -> str:
    if share is None:
        return MISSING
    step = 10**-digits
    return f"<{step}%" if 0 < 100 * share < step / 2 else f"{share:.{digits}%}"


def number(value: float | None) -> str:
    """Three significant digits, or every digit of a large number."""
    if value is None:
        return MISSING
    if 1e-9 <= abs(value) < 1e-4:  # A drone's classes, in hectares.
        return f"{Decimal(f'{value:.3g}'):f}"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"


def area_rows(rows: list[list[float]], unit: str) -> list[list[str]]:
    """A table of hectares, with the same decimals throughout, or of pixels."""
    areas = [area for row in rows for area in row]
    texts = iter(area_texts(areas) if unit != "pixels" else [f"{area:,.0f}" for area in areas])
    return [[next(texts) for _ in row] for row in rows]


def extent(grid: Grid) -> str:
    sides = " × ".join(f"{side:,}" for side in grid.shape[::-1][: 3 if grid.is_volume else 2])
    return f"{sides} {'voxels' if grid.is_volume else 'pixels'}"


def without_folders(name: str) -> str:
    """For a title, from a mosaic's name, which may list two paths."""
    return " and ".join(re.sub(r".*[/\\](?=.)", "", part) for part in name.split(" and ", 1))


def period(mosaic: Mosaic) -> str:
    """The day or days of its pixels, where they are known."""
    return f"{mosaic.dates[0]} to {mosaic.dates[-1]}" if mosaic.dates else str(mosaic.date or "")


def title_of(mosaic: Mosaic) -> str:
    """A change between composites goes by their months, since the products' names fill lines."""
    if not (mosaic.compared and all(date.dates for date in mosaic.compared)):
        return without_folders(mosaic.name)
    ends = ((f"{date.dates[at]:%b %Y}" for at in (0, -1)) for date in mosaic.compared)
    return "Change from " + " to ".join("–".join(dict.fromkeys(each)) for each in ends)


class _CompiledTemplates(FileSystemBytecodeCache):
    """Kept beside Python's own bytecode, since compiling them takes a tenth of a small run."""

    def __init__(self) -> None:
        super().__init__(str(HERE.with_name("__pycache__")), "%s.jinja")

    def get_source_checksum(self, source: str) -> str:
        # The options below, and Jinja's version, change the compiled code too.
        return super().get_source_checksum(source + HERE.read_text("utf-8") + jinja2.__version__)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):  # The install may be read-only.
            Path(self.directory).mkdir(exist_ok=True)
            super().dump_bytecode(bucket)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(HERE.with_name("templates")),
        bytecode_cache=_CompiledTemplates(),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Each template is rendered once, so optimising it costs more than it saves.
        optimized=False,
    )
    environment.filters |= {
        each.__name__: each
        for each in (
            percent,
            number,
            area_rows,
            extent,
            period,
            title_of,
            without_folders,
            yaml_lines,
        )
    }
    return environment
