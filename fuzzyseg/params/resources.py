"""Where and how a job runs. None of this changes its result."""

from typing import Literal

from pydantic import Field

from fuzzyseg.params.section import Section


class Resources(Section):
    tile: int | None = Field(None, ge=1)
    """A tile's side in pixels."""
    workers: int | None = Field(None, ge=1)
    """Threads; one per core if unset."""
    device: Literal["cpu", "cuda"] = "cpu"
    """Where the sweeps run."""
