"""Opening a GeoTIFF on a server in one round trip, where GDAL takes up to ten."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

import numpy as np
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import DatasetReader, MemoryFile
from tifffile import COMPRESSION, PHOTOMETRIC, PREDICTOR, TiffPage

from fuzzyseg.geometry.box import Box
from fuzzyseg.io.gdal import TIFF_SUFFIXES, borrow, close_idle
from fuzzyseg.io.lease import Lease
from fuzzyseg.io.locations import LostConnection, file_name
from fuzzyseg.io.quiet import ignoring_warnings
from fuzzyseg.io.ranges import RemoteFile
from fuzzyseg.io.readers.raster import MASK_INDEX, RasterMosaic
from fuzzyseg.io.readers.remote_blocks import Headers, RemoteBlocks
from fuzzyseg.io.remote import read_range

# Decoders of lossy formats differ in their last bits, so those stay with GDAL's.
LOSSLESS = {COMPRESSION[name] for name in ("NONE", "LZW", "ADOBE_DEFLATE", "DEFLATE", "ZSTD")}
PLAIN_COLOURS = PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE
SIDECARS = ".aux.xml", ".msk"
"""Those that give a georeferenced file another place, nodata value or mask."""
MOST_BLOCK_BYTES = 64 << 20
"""A whole image may be stored as one strip, which GDAL reads in pieces."""
GDAL_PROXIES = "GDAL_HTTP_PROXY", "GDAL_HTTPS_PROXY"


class RemoteTiff(RasterMosaic):
    def __init__(self, dataset: DatasetReader, blocks: RemoteBlocks) -> None:
        super().__init__(blocks.file.url, dataset, blocks.file.lease)
        self.blocks, self.sparse_value = blocks, dataset.nodata or 0
        # The bytes are kept as they came, so decoding them again waits for no server.
        self.is_remote = False

    def decode(self, indices: tuple[int, ...], boxes: Sequence[Box]) -> Iterator[np.ndarray]:
        return (self.blocks.read(indices, box, self.sparse_value) for box in boxes)

    def stored(self, indices: tuple[int, ...], box: Box) -> np.ndarray:
        """All of a box's blocks are asked for together, although they are decoded in turn."""
        for run in self.blocks.runs(self.blocks.missing(indices, box)):
            self.blocks.request(run)
        return super().stored(indices, box)


def open_remote_tiff(url: str, look_for_sidecars: bool = True) -> RemoteTiff | None:
    """None for any other file, and on any failure: GDAL has more ways to log in, and says why."""
    is_tiff = file_name(url).suffix.lower() in (*TIFF_SUFFIXES, "")
    if is_tiff and not any(map(os.environ.get, GDAL_PROXIES)):
        with suppress(Exception):
            # A signature is for one object, so its sidecars cannot be asked for.
            return _open(url, SIDECARS if look_for_sidecars and "?" not in url else ())
    return None


def _open(url: str, sidecars: Sequence[str]) -> RemoteTiff | None:
    headers = Headers(url, {})
    with ThreadPoolExecutor(len(SIDECARS)) as pool:
        found, pages = pool.map(_exists, [url + ending for ending in sidecars]), _pages(headers)
    if not (_is_plain(pages[0]) and all(page.is_reduced for page in pages[1:])):
        return None
    end = max(tag.valueoffset + tag.valuebytecount for page in pages for tag in page.tags)
    end = max(end, *(page.offset + 20 * (len(page.tags) + 1) for page in pages))
    is_head_enough = end <= len(headers.parts[0])
    lease = Lease(has_sidecars=any(found))
    kept = headers.parts | {0: headers.parts[0][:end]}
    blocks = RemoteBlocks(RemoteFile(url, lease, headers.etag), kept)
    # Only its pixels tell whether an alpha band is one.
    if is_head_enough and not (lease.has_sidecars or any(pages[0].extrasamples)):
        return _opener(os.getpid()).submit(_from_head, blocks).result()
    close_idle(url)
    with borrow(url, lease) as dataset:
        return _if_placed(dataset, blocks)


@cache
def _opener(process: int) -> ThreadPoolExecutor:
    """One for all files, as each thread that reads a CRS loads a database of its own."""
    return ThreadPoolExecutor(1)


@ignoring_warnings(NotGeoreferencedWarning)
def _from_head(blocks: RemoteBlocks) -> RemoteTiff | None:
    with MemoryFile(blocks.headers[0]) as head, head.open(driver="GTiff") as dataset:
        return None if ColorInterp.alpha in dataset.colorinterp else _if_placed(dataset, blocks)


def _pages(headers: Headers) -> list[TiffPage]:
    """The image and its overviews, and the first page that is neither."""
    pages: list[TiffPage] = []
    with headers.parsed() as tiff:
        for page in tiff.pages:
            pages.append(page.aspage())
            if len(pages) > 1 and not pages[-1].is_reduced:
                break
    return pages


def _exists(url: str) -> bool:
    try:
        read_range(url, 0, 1)
    except LostConnection:
        raise
    except OSError:  # A bucket that may not be listed refuses, rather than misses, it.
        return False
    return True


def _is_plain(page: TiffPage) -> bool:
    """Whether tifffile decodes it to the numbers that GDAL does."""
    if page.dtype is None:
        return False
    suitable = PREDICTOR.FLOATINGPOINT if page.dtype.kind == "f" else PREDICTOR.HORIZONTAL
    is_compressed = page.compression != COMPRESSION.NONE
    return (
        page.compression in LOSSLESS
        and page.photometric in PLAIN_COLOURS
        and (page.predictor == PREDICTOR.NONE or (is_compressed and page.predictor == suitable))
        and page.dtype.kind in "iuf"
        and page.bitspersample == 8 * page.dtype.itemsize
        and max(page.databytecounts) <= MOST_BLOCK_BYTES
    )


def _if_placed(dataset: DatasetReader, blocks: RemoteBlocks) -> RemoteTiff | None:
    """Without a place of its own, a file may have a world file, or be a stack of slices."""
    if not dataset.crs or dataset.transform.is_identity:
        return None
    tiff = RemoteTiff(dataset, blocks)
    is_alike = tiff.stored_dtype == blocks.page.dtype and MASK_INDEX not in tiff.indices
    return tiff if is_alike else None
