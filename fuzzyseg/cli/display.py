"""Progress on standard error, and results on standard output."""

import shlex
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from typer import echo

# A log file gets a line this often, instead of a bar.
LOG_SECONDS = 10
LARGEST_TRANSITIONS = 10
TO_SCORE = "To score it, give --truth."
TO_NAME = "For your own classes, use `fuzzyseg label`, then --examples."


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    if not sys.stderr.isatty():
        yield _progress_lines()
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    console = Console(stderr=True)
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None)

        def show(label: str, done: int, total: int) -> None:
            if done <= 1:
                bar.reset(task)
            bar.update(task, description=label, completed=done, total=total)

        yield show


def _progress_lines() -> Callable[[str, int, int], None]:
    last = time.monotonic()

    def show(label: str, done: int, total: int) -> None:
        nonlocal last
        if done < total and time.monotonic() - last >= LOG_SECONDS:
            last = time.monotonic()
            echo(f"{label}: {done:,} of {total:,}", err=True)

    return show


def print_table(rows: Sequence[Sequence[str]], text_columns: int = 1) -> None:
    """Plain columns: the first few flush left, and the figures after them flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            cell.ljust(width) if index < text_columns else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        echo("  ".join(cells).rstrip())


def print_summary(metrics: Mapping[str, Any], out: str) -> None:
    from fuzzyseg.evaluate.checked import is_checked
    from fuzzyseg.geometry.area import SIZE_UNITS, area_texts

    classes, units = metrics["classes"], [u for u in SIZE_UNITS[:-1] if u in metrics]
    areas = [area_texts([entry[unit] for entry in classes]) for unit in units]
    rows = [
        [str(entry["class"]), entry["name"], f"{entry['share']:.1%}", f"{entry['pixels']:,}", *area]
        for entry, *area in zip(classes, *areas, strict=True)
    ]
    print_table([["class", "name", "share", "pixels", *units], *rows], text_columns=2)
    if "unmapped" in metrics:
        from fuzzyseg.evaluate.coverage import describe_coverage

        echo("\n".join(describe_coverage(metrics)))
    if (review := metrics.get("examples")) and review["accuracy"] is not None:
        doubts = " Some look mislabelled: see the report." * bool(review["suspects"])
        echo(f"Cross-validated accuracy on the examples: {review['accuracy']:.1%}.{doubts}")
    if transitions := metrics.get("transitions"):
        _print_transitions(transitions)
    if zones := metrics.get("zones"):
        echo(
            f"The scene reaches {zones['on_scene']:,} of the {zones['count']:,} zones in zones.csv."
        )
    scores = {"accuracy": "accuracy", "kappa": "kappa", "mean_dice": "mean Dice"}
    known = [
        f"{name} {metrics[key]:.4f}" for key, name in scores.items() if metrics.get(key) is not None
    ]
    if known:
        echo(f"Against the truth: {', '.join(known)}")
    if adjusted := metrics.get("adjusted_areas"):
        print_adjusted(adjusted)
    is_named = all(entry["name"] != f"class {entry['class']}" for entry in classes)
    if not is_checked(metrics):
        echo(f"The map is unchecked. {TO_SCORE if is_named else TO_NAME}")
    if is_named and "accuracy" not in metrics and "hectares" in metrics and "://" not in out:
        echo(f"For hectares with 95% intervals: {shlex.join(['fuzzyseg', 'check', out])}")
    echo(f"Results are in {out}")


def _print_transitions(transitions: Mapping[str, Any]) -> None:
    from fuzzyseg.geometry.area import area_texts

    unit = "hectares" if "hectares" in transitions else "pixels"
    names = [entry["name"] for entry in transitions["classes"]]
    moves = [
        (area, names[first], names[second])
        for first, row in enumerate(transitions[unit])
        for second, area in enumerate(row)
        if area and first != second
    ]
    moves = sorted(moves, reverse=True)[:LARGEST_TRANSITIONS]
    areas = [area for area, _, _ in moves]
    texts = area_texts(areas) if unit == "hectares" else [f"{area:,}" for area in areas]
    rows = [[*move[1:], text] for move, text in zip(moves, texts, strict=True)]
    if rows:
        print_table([["from", "to", unit], *rows], text_columns=2)
    else:
        echo("No pixel changed its class.")


def print_adjusted(adjusted: Mapping[str, Any]) -> None:
    from fuzzyseg.evaluate.adjusted import area_table

    accuracy = "{accuracy:.4f} ({accuracy_low:.4f} to {accuracy_high:.4f})".format_map(adjusted)
    echo(f"Adjusted for the map's errors, with 95% intervals: accuracy {accuracy}")
    print_table(area_table(adjusted))
