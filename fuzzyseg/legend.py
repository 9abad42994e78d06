"""What each class is called, and how it is drawn."""

import colorsys
import unicodedata
from dataclasses import dataclass

import numpy as np

# Paul Tol's "muted" scheme, which readers with colour blindness can tell apart.
FIRST_COLOURS = (
    *("#332288", "#ddcc77", "#117733", "#cc6677", "#88ccee"),
    *("#882255", "#44aa99", "#999933", "#aa4499"),
)
GOLDEN_TURN = 0.381966


@dataclass(frozen=True)
class Legend:
    """Inside the pipeline, classes count from 1, and index 0 here is class 1."""

    names: tuple[str, ...]
    colours: tuple[str, ...]
    """As "#rrggbb"."""
    numbers: tuple[int, ...] = ()
    """Each class's number in the results: 1, 2, 3 and so on, unless the examples give others."""
    groups: tuple[tuple[int, ...], ...] = ()
    """The model's classes that each is made of."""

    def __post_init__(self) -> None:
        counted = tuple(range(1, len(self.names) + 1))
        object.__setattr__(self, "numbers", self.numbers or counted)
        object.__setattr__(self, "groups", self.groups or tuple((at,) for at in counted))

    @property
    def names_by_number(self) -> dict[int, str]:
        return dict(zip(self.numbers, self.names, strict=True))

    @property
    def renumbers(self) -> bool:
        return self.numbers[-1] != len(self.numbers)

    def numbered(self, labels: np.ndarray) -> np.ndarray:
        """The pipeline's labels as the user's numbers."""
        return np.array([0, *self.numbers], np.uint8)[labels] if self.renumbers else labels

    def merged(self, labels: np.ndarray) -> np.ndarray:
        """A model's labels as the map's, by `groups`."""
        lookup = np.zeros(256, np.uint8)
        for label, group in enumerate(self.groups, 1):
            lookup[list(group)] = label
        return lookup[labels]

    def counted(self, numbers: np.ndarray) -> np.ndarray:
        """The reverse of `numbered`. Other numbers become 0."""
        labels = np.zeros(256, np.uint8)
        labels[list(self.numbers)] = range(1, len(self.numbers) + 1)
        return labels[numbers] if self.renumbers else numbers

    def find(self, given: object) -> int | None:
        """The class, counted from 1, that has this number or name."""
        key = name_key(str(given).strip())
        known = [[str(number) for number in self.numbers], list(map(name_key, self.names))]
        return next((keys.index(key) + 1 for keys in known if key in keys), None)

    @property
    def palette(self) -> np.ndarray:
        """(256, 3) uint8, to index with labels. Label 0 is black."""
        packed = "000000" + "".join(colour[1:] for colour in self.colours)
        return np.frombuffer(bytes.fromhex(packed.ljust(256 * 6, "0")), np.uint8).reshape(256, 3)


def name_key(name: str) -> str:
    """`Forest` and `forest.` name one class."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".\0")


def default_colour(index: int) -> str:
    if index < len(FIRST_COLOURS):
        return FIRST_COLOURS[index]
    shade = colorsys.hls_to_rgb(index * GOLDEN_TURN % 1, (0.35, 0.55, 0.75)[index % 3], 0.7)
    return "#" + bytes(round(255 * channel) for channel in shade).hex()
