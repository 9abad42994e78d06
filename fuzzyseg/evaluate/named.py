"""The names by which truth is matched to a map that was learnt from examples."""

from fuzzyseg.legend import name_key
from fuzzyseg.model import FittedModel


def own_classes(model: FittedModel) -> dict[str, int]:
    """Which class, counted from 1, each of the examples' names and numbers stands for."""
    if not model.review:
        return {}
    found: dict[str, int] = {}
    for label, group in enumerate(model.legend.groups, 1):
        for at in group:
            names = model.review.classes[at - 1].name, model.naming.names.get(at, "")
            numbers = model.naming.numbers[at - 1 : at]
            found |= dict.fromkeys([*map(name_key, names), *map(str, numbers)], label)
    return found
