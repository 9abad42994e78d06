"""The classes' order and colours, which the labelling page keeps beside a file of examples."""

import os
from pathlib import Path

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from fuzzyseg.errors import InputError
from fuzzyseg.io.listing import split_layer
from fuzzyseg.legend import name_key
from fuzzyseg.params.output import Colour, Name


class PageClass(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: Name
    colour: Colour


STORED = TypeAdapter(list[PageClass])


def class_file_of(location: str) -> Path:
    file, layer = split_layer(location)
    ending = f".{layer}".replace("/", "_") if layer else ""
    return Path(f"{os.path.realpath(file)}{ending}.classes.json")


def saved_classes(path: Path) -> list[PageClass]:
    # Path.exists raises for a URL that is too long to be a path.
    if not os.path.exists(path):  # noqa: PTH110
        return []
    try:
        return STORED.validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(
            f"Cannot read {path}: {error.errors()[0]['msg']}. Delete it; it holds only colours."
        ) from None


def saved_colours(location: str) -> dict[str, str]:
    """By `name_key`, for a file of examples."""
    return {name_key(each.name): each.colour for each in saved_classes(class_file_of(location))}
