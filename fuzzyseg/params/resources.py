"""Where and how a job runs. None of this changes its result."""

from typing import Literal

from pydantic import ByteSize, Field

from fuzzyseg.params.section import Section


class Resources(Section):
    tile: int | None = Field(None, ge=1)
    """A tile's side in pixels."""
    workers: int | None = Field(None, ge=1)
    """Threads; one per core if unset."""
    memory: ByteSize | None = None
    """A budget such as `2GB`, from which the tile size and the threads follow."""
    scheduler: str | None = None
    """The address of a dask.distributed scheduler whose workers run the tiles."""
    device: Literal["cpu", "cuda"] = "cpu"
    """Where the sweeps run."""
