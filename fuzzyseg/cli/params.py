"""`fuzzyseg params`."""

from textwrap import fill
from typing import Annotated

from typer import Argument, echo

from fuzzyseg.errors import InputError


def params(
    word: Annotated[str, Argument(metavar="WORD", help="Only those that mention it.")] = "",
) -> None:
    """List the keys of --set and params.yaml."""
    from fuzzyseg.params.reference import described_keys

    found = [key for key in described_keys() if word.lower() in " ".join(key).lower()]
    if not found:
        raise InputError(f"No parameter mentions {word!r}. `fuzzyseg params` lists them all.")
    for key, default, values, meaning in found:
        echo(f"{key}{f' = {default}' * bool(default)}  ({values.replace('`', '')})")
        echo(fill(meaning, 100, initial_indent="    ", subsequent_indent="    "))
