"""When each layer of an xarray object was taken."""

import datetime
from contextlib import suppress
from typing import Any

import xarray

from fuzzyseg.io.quiet import ignoring_warnings


def times_along(coord: Any) -> list[datetime.datetime]:
    """A coordinate's times, or none if it is not a time axis in a calendar of real days."""
    not_times = ValueError, OverflowError, AttributeError, TypeError
    with suppress(*not_times), ignoring_warnings(Warning):
        if " since " in str(coord.attrs.get("units")):
            # NetCDF files are opened without decoding, which fails on units such as months.
            known = {key: coord.attrs[key] for key in ("units", "calendar") if key in coord.attrs}
            coord = xarray.decode_cf(xarray.Dataset({"t": ("step", coord.data, known)}))["t"]
        if coord.dtype.kind in "MO":
            texts = coord.dt.strftime("%Y-%m-%dT%H:%M:%S").to_numpy().tolist()
            return [datetime.datetime.fromisoformat(str(text)) for text in texts]
    return []
