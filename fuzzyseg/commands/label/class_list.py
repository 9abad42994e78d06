"""The page's list of classes, with those that have no example yet, and their first colours."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path

from fuzzyseg.commands.label.formats.base import replacing
from fuzzyseg.errors import InputError
from fuzzyseg.examples.class_file import STORED, PageClass, saved_classes
from fuzzyseg.io.class_fields import is_blank, tidy
from fuzzyseg.legend import default_colour, name_key
from fuzzyseg.params.clustering import MAX_CLASSES

LONGEST_NAME = 80
# Brighter than a map's own, since they must show as small marks on a dark scene.
COLOURS = (
    *("#e6194b", "#ffd21f", "#ff8c1a", "#9b51e0", "#ff7ac8"),
    *("#7ed957", "#00b8d9", "#3d5afe", "#a9744f", "#e8e8e8"),
)
USUAL_COLOURS = {
    "#1e88e5": {"water", "lake", "river", "sea", "flood"},
    "#1b8a3c": {"forest", "wood", "woods", "woodland", "tree", "trees"},
    "#7ed957": {"grass", "grassland", "meadow", "pasture"},
    "#ffd21f": {"crop", "crops", "cropland", "field", "fields", "farmland", "agriculture"},
    "#e6194b": {"urban", "town", "city", "village", "built", "building", "buildings"},
    "#a9744f": {"bare", "soil", "rock", "sand"},
    "#e8e8e8": {"snow", "ice", "cloud", "clouds"},
}


def listed_classes(path: Path, names: Iterable[str], colours: Mapping[str, str]) -> list[PageClass]:
    """The saved classes, then the other `names`, in the `colours` that they have by `name_key`."""
    classes = saved_classes(path)
    for name in dict.fromkeys(names):
        if find(classes, name) is None:
            colour = colours.get(name_key(name)) or colour_for(name, classes)
            classes.append(PageClass(name=name, colour=colour))
    return classes


def write_classes(path: Path, classes: list[PageClass]) -> None:
    with replacing(path) as draft:
        draft.write_bytes(STORED.dump_json(classes, indent=1) + b"\n")


def find(classes: Sequence[PageClass], name: str) -> int | None:
    key = name_key(name)
    return next((at for at, each in enumerate(classes) if name_key(each.name) == key), None)


def colour_for(name: str, classes: Sequence[PageClass]) -> str:
    """The one that people expect of such a class, if it is free."""
    words, taken = set(name_key(name).replace("-", " ").split()), {each.colour for each in classes}
    usual = [colour for colour, names in USUAL_COLOURS.items() if words & names]
    others = [colour for colour in COLOURS if colour not in USUAL_COLOURS]
    for colour in (*usual, *others, *COLOURS):
        if colour not in taken:
            return colour
    return next(colour for at in count() if (colour := default_colour(at)) not in taken)


def checked_name(typed: str, others: Sequence[PageClass]) -> str:
    """As the examples' reader will spell it."""
    name = tidy("".join(letter if letter.isprintable() else " " for letter in typed))
    if is_blank(name):
        raise InputError(f"A file would take {name!r} for no class at all. Choose another name.")
    if len(name) > LONGEST_NAME:
        raise InputError(f"A name may have up to {LONGEST_NAME} letters. Shorten it.")
    if find(others, name) is not None:
        raise InputError(f"There is already a class called {name!r}.")
    if len(others) >= MAX_CLASSES - 1:
        raise InputError(f"A file of examples holds up to {MAX_CLASSES - 1} classes.")
    return name
