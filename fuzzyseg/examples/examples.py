"""Pixels whose classes the user has given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Self

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.io.class_fields import as_number, numbers_first
from fuzzyseg.legend import name_key
from fuzzyseg.naming import Naming
from fuzzyseg.params.clustering import MAX_CLASSES

EXAMPLE_PIXEL = np.dtype(
    [("pixel", np.int64, 3), ("code", np.int64), ("source", np.int64), ("example", np.int64)]
)
"""`pixel` is its (z, y, x), `code` indexes `Examples.names`, and `source` their `sources`.
`example` numbers the point, polygon or region in that file that the pixel is part of."""


@dataclass(frozen=True, eq=False)
class Examples:
    """The examples on one grid. Of large polygons and rasters, only a sample of pixels is kept."""

    pixels: np.ndarray
    """Of the type `EXAMPLE_PIXEL`, all inside the grid."""
    names: tuple[str, ...]
    sources: tuple[tuple[str, str], ...]
    """Each file's name, and what its examples are called, such as `polygon`."""
    off_scene: int = 0
    numbers: Mapping[str, int] = field(default_factory=dict)
    """By `name_key`, for classes that have a number beside their name."""
    notes: tuple[str, ...] = ()
    on_nodata: int = 0
    colours: Mapping[str, str] = field(default_factory=dict)
    """By `name_key`, as chosen on the labelling page."""

    @classmethod
    def of_points(cls, pixels: np.ndarray, names: Sequence[str]) -> Self:
        """From (point, 3) pixels inside the grid, and the name of each one's class."""
        rows = np.zeros(len(names), EXAMPLE_PIXEL)
        rows["pixel"], rows["code"] = np.reshape(pixels, (-1, 3)), range(len(names))
        rows["example"] = rows["code"] + 1
        return cls.joined([cls(rows, tuple(names), (("", "point"),))])

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> Self:
        """Classes are matched by name. Where a pixel is given twice, the later one counts."""
        spellings: dict[str, str] = {}
        numbers = {key: number for part in parts for key, number in part.numbers.items()}
        for name in (name for part in parts for name in part.names):
            spellings.setdefault(name_key(name), name)
        # One file may give by number alone the class that another also names.
        aliases = {str(number): key for key, number in numbers.items()}
        keys = sorted(spellings.keys() - aliases.keys(), key=numbers_first)
        if len(keys) > MAX_CLASSES:
            raise InputError(
                f"The examples have {len(keys)} classes, and {MAX_CLASSES} are allowed."
            )
        tables, sources = [], list[tuple[str, str]]()
        for part in parts:
            own = (aliases.get(key, key) for key in map(name_key, part.names))
            table = part.pixels.copy()
            table["code"] = np.array(list(map(keys.index, own)), int)[table["code"]]
            table["source"] += len(sources)
            tables.append(table)
            sources += part.sources
        latest_first = np.concatenate(tables)[::-1]
        return cls(
            latest_first[np.unique(latest_first["pixel"], axis=0, return_index=True)[1]],
            tuple(spellings[key] for key in keys),
            tuple(sources),
            sum(part.off_scene for part in parts),
            numbers,
            tuple(note for part in parts for note in part.notes),
            colours={key: colour for part in parts for key, colour in part.colours.items()},
        )

    @classmethod
    def pooled(cls, by_scene: Sequence["Examples"]) -> "Examples":
        """The same files on several scenes, with the pixels of one scene after another."""
        first, names = by_scene[0], cls.joined(by_scene).names
        pixels = np.concatenate([each.pixels for each in by_scene])
        pixels["code"] = [
            names.index(each.names[code]) for each in by_scene for code in each.pixels["code"]
        ]
        # What lies off the first scene may lie on another.
        on_any, on_first = (np.unique(at[["source", "example"]]) for at in (pixels, first.pixels))
        off_scene = max(first.off_scene - (len(on_any) - len(on_first)), 0)
        return replace(first, pixels=pixels, names=names, off_scene=off_scene)

    @property
    def name(self) -> str:
        return ", ".join(dict.fromkeys(name for name, _ in self.sources if name)) or "The examples"

    @property
    def identity(self) -> list:
        """All that decides a fit, and what it says of its examples."""
        rows = self.pixels.view(np.int64).tolist()
        return [
            rows,
            self.names,
            self.sources,
            self.off_scene,
            dict(self.numbers),
            dict(self.colours),
        ]

    @property
    def groups(self) -> np.ndarray:
        """A number for each pixel's example."""
        return np.unique(self.pixels[["source", "example", "code"]], return_inverse=True)[1]

    def with_data(self, has_data: np.ndarray) -> "Examples":
        """Only the pixels where `has_data` is true. Refuses unless two classes are left."""
        self.check_classes(self.pixels["code"], "on the scene")
        self.check_classes(self.pixels["code"][has_data], "on the scene's valid pixels")
        on_nodata = len(np.setdiff1d(self.groups, self.groups[has_data]))
        return replace(self, pixels=self.pixels[has_data], on_nodata=on_nodata)

    def labels(self) -> list[int]:
        """Each class's number in the map: its own if it has one, else the lowest that is free."""
        wanted: dict[str, int] = {}
        for name in self.names:
            number = self.numbers.get(name_key(name), as_number(name))
            if number in range(1, MAX_CLASSES + 1) and number not in wanted.values():
                wanted[name] = int(number or 0)
        free = (number for number in count(1) if number not in wanted.values())
        return [wanted.get(name) or next(free) for name in self.names]

    def naming(self, codes: np.ndarray) -> tuple[list[int], Naming]:
        """The distinct `codes` in the order of the map's classes, and those classes' naming."""
        labels = self.labels()
        kept = sorted(np.unique(codes).tolist(), key=labels.__getitem__)
        numbers = [labels[code] for code in kept]
        has_numbers = numbers[-1:] != [len(kept)] or any(map(as_number, self.names))
        names = {at: self.names[code] for at, code in enumerate(kept, 1)}
        keys = {at: name_key(name) for at, name in names.items()}
        colours = {at: self.colours[key] for at, key in keys.items() if key in self.colours}
        own_numbers = numbers if has_numbers or self.numbers else ()
        return kept, Naming(numbers=own_numbers, names=names, colours=colours)

    def check_classes(self, codes: np.ndarray, where: str) -> None:
        """Refuse unless `codes`, of the pixels that lie `where`, hold two classes."""
        found = [self.names[code] for code in np.unique(codes)]
        if not found:
            raise InputError(
                f"{self.name}: no example with a class lies {where}. Check that they are this "
                "scene's, and that both have the right CRS."
            )
        if len(found) == 1:
            raise InputError(
                f"{self.name}: only one class, {found[0]!r}, lies {where}, and a map needs two or "
                "more. Add examples of another class. If all the ground outside these is one, add "
                "--set evaluate.background=true."
            )
