"""Which bands are clustered: those that the user names, or else all that measure the ground."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from fuzzyseg.errors import InputError
from fuzzyseg.io.bad_data import is_ancillary_name
from fuzzyseg.io.bands import is_spectral_name
from fuzzyseg.io.wording import listed
from fuzzyseg.mosaic import spelling
from fuzzyseg.params.input import InputParams

if TYPE_CHECKING:
    from fuzzyseg.io.decode import Band

MOST_LISTED = 8


def choose_bands(
    bands: Sequence["Band"], params: InputParams, source: str
) -> tuple[list[int], tuple[str, ...]]:
    """Positions from 0, and a note on the bands that were left out unasked."""
    if params.bands:
        return _find_bands(params.bands, [band.name for band in bands], source), ()
    chosen, causes = list(range(len(bands))), []
    if params.is_version_1:
        return chosen, ()
    unfit = {"the header marks them as bad": {at for at in chosen if bands[at].is_bad}}
    if not (params.variables or params.combine == "bands"):
        unfit["they hold quality flags"] = {at for at in chosen if bands[at].is_quality}
        # Away from a satellite's bands, an angle or water vapour may be what is to be mapped.
        if any(is_spectral_name(band.title) and not _is_ancillary(band) for band in bands):
            ancillary = {at for at in chosen if _is_ancillary(bands[at])}
            unfit["they describe the view or the air"] = ancillary
    for reason, places in unfit.items():
        names = [bands[at].name for at in chosen if at in places]
        if 0 < len(names) < len(chosen):
            chosen = [at for at in chosen if at not in places]
            causes.append(f"as {reason}: {listed(names, MOST_LISTED)}")
    note = f"Bands left out, {'; and '.join(causes)}. --bands can still choose them."
    return chosen, (note,) if causes else ()


def _is_ancillary(band: "Band") -> bool:
    return is_ancillary_name(band.name) or bool(band.time and is_ancillary_name(band.time.name))


def _find_bands(wanted: Sequence[int | str], names: Sequence[str], source: str) -> list[int]:
    """Bands are given by number or name. `b4` finds `B04`."""
    known: dict[int | str, int] = {spelling(name): at for at, name in enumerate(names)}
    known |= {at + 1: at for at in range(len(names))}
    keys = [band if isinstance(band, int) else spelling(band) for band in wanted]
    for band, key in zip(wanted, keys, strict=True):
        if key not in known:
            raise InputError(
                f"{source} has no band {band!r}. Give --bands (input.bands) numbers from 1 to "
                f"{len(names)}, or names among: {listed(names, most=20)}."
            )
    return [known[key] for key in keys]
