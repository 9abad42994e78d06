"""Refusing merges that were chosen by looking at the classes of another fit."""

from contextlib import suppress

import numpy as np

from fuzzyseg.chain.delivery import MODEL
from fuzzyseg.errors import InputError
from fuzzyseg.fitting.hounsfield import tissue_names
from fuzzyseg.model import FittedModel
from fuzzyseg.naming import Naming
from fuzzyseg.params import Params
from fuzzyseg.store.folders import Folder

NOTHING_TO_COMPARE = (
    "Classes are merged by their numbers in this fit, and another fit may number them otherwise. "
    "Label other scenes with --model, which applies the merges."
)


def read_model(content: bytes | None) -> FittedModel | None:
    """None for a file that is missing or damaged, since a new fit needs neither."""
    with suppress(ValueError):
        return FittedModel.model_validate_json(content or b"")
    return None


def renamed(model: FittedModel, params: Params) -> FittedModel:
    """A model of our own fitting, named by these parameters in place of any earlier ones."""
    names = dict(enumerate((each.name for each in model.review.classes), 1)) if model.review else {}
    naming = Naming(numbers=model.naming.numbers, names=names or tissue_names(model))
    return model.model_copy(update={"naming": naming}).named(params)


def _merges_by_number(model: FittedModel) -> bool:
    """Whether a new fit's merges depend on the order in which it happened to find its classes."""
    is_merged = len(model.legend.names) < model.classes
    return is_merged and not (model.review and model.naming.numbers)


def check_new_fit(model: FittedModel, previous: FittedModel | None, out: Folder) -> list[str]:
    """`check_merges` against the previous model, or else the one in `out`. Returns notes."""
    if not _merges_by_number(model):
        return []
    if not (earlier := previous or read_model(out.read(MODEL))):
        return [NOTHING_TO_COMPARE]
    check_merges(model, earlier, "the earlier model" if previous else out / MODEL)
    return []


def check_merges(model: FittedModel, earlier: FittedModel, where: object) -> None:
    """Refuse a new fit that merges by number, unless its numbers mean what they did `where`."""
    groups, before = model.legend.groups, earlier.legend.groups
    # Merges that differ from the earlier result's were written since, for this very fit.
    is_rewritten = len(before) < earlier.classes and (
        (model.naming.merge, _repeated_names(model))
        != (earlier.naming.merge, _repeated_names(earlier))
    )
    if not _merges_by_number(model) or is_rewritten or _keeps_meaning(model, earlier, groups):
        return
    asked = "postprocess.merge" if model.naming.merge else "output.names, which repeats a name,"
    raise InputError(
        f"{asked} counts the classes of {where}, but this fit has found others, so it would merge "
        f"the wrong ones. Label with that model by --model, or run without merging, "
        "look at the new classes, and choose again."
    )


def _repeated_names(model: FittedModel) -> dict[int, str]:
    names = list(model.naming.names.values())
    return {at: name for at, name in model.naming.names.items() if names.count(name) > 1}


def _keeps_meaning(
    model: FittedModel, earlier: FittedModel, groups: tuple[tuple[int, ...], ...]
) -> bool:
    """Whether each merged class is most like an earlier one of the same merge."""
    if model.centres.shape != earlier.centres.shape:
        return False
    if model.review and earlier.review:
        return [c.name for c in model.review.classes] == [c.name for c in earlier.review.classes]
    spread = earlier.centres.std(axis=0) + 1e-9 * np.abs(earlier.centres).max() + 1e-30
    gaps = (((model.centres[:, None] - earlier.centres) / spread) ** 2).sum(axis=2)
    # Both ways, or a class that has vanished would go unnoticed.
    return all(
        nearest[at - 1] + 1 in group
        for nearest in (gaps.argmin(axis=0), gaps.argmin(axis=1))
        for group in groups
        if group[1:]
        for at in group
    )
