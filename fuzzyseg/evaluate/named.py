"""The names by which truth is matched to a map whose classes have names."""

from fuzzyseg.legend import name_key
from fuzzyseg.model import FittedModel


def own_classes(model: FittedModel) -> dict[str, int]:
    """Which class, counted from 1, each name stands for, and each number that examples gave."""
    legend = model.legend
    if not model.review:
        # A cluster without a name could be any of the true classes.
        are_named = all(model.naming.names.keys() & set(group) for group in legend.groups)
        return {name_key(name): at for at, name in enumerate(legend.names, 1) if are_named}
    found: dict[str, int] = {}
    for label, group in enumerate(legend.groups, 1):
        for at in group:
            names = model.review.classes[at - 1].name, model.naming.names.get(at, "")
            numbers = model.naming.numbers[at - 1 : at]
            found |= dict.fromkeys([*map(name_key, names), *map(str, numbers)], label)
    return found
