"""Finding the products among whatever folders, patterns, archives and catalogues hold."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fuzzyseg.errors import InputError
from fuzzyseg.io.listing import OUTPUTS, expand, is_scene, is_zarr
from fuzzyseg.io.locations import is_url, reading
from fuzzyseg.io.plain.bandsets import extra_in_name
from fuzzyseg.io.products import stac
from fuzzyseg.io.products.declaration import Acquisition
from fuzzyseg.io.products.files import ProductFile, files_in
from fuzzyseg.io.products.known import PRODUCTS
from fuzzyseg.io.products.recognise import match, may_be_a_layer, recognise
from fuzzyseg.io.products.repeats import without_repeats
from fuzzyseg.io.remote import filesystem
from fuzzyseg.io.wording import listed
from fuzzyseg.params.input import InputParams

PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".webp")
UNFINISHED = (".part", ".partial", ".crdownload", ".download", ".incomplete", ".aria2")
_PRODUCT_NAME = re.compile(r"S[12][A-D]_|L[CEMOT]0\d_|HLS\.|OPERA_")


@dataclass
class Found:
    acquisitions: list[Acquisition]
    """In order of date and name."""
    notes: list[str] = field(default_factory=list)
    documents: list[str] = field(default_factory=list)
    """The local STAC files that were named."""
    has_stac: bool = False


def find_acquisitions(inputs: Sequence[str | Path], params: InputParams) -> Found:
    """The satellite products that the inputs hold, each once, whatever `input.dates` says.

    Only names and headers are read. Without any product, the list is empty.
    """
    listing = _Listing([str(given) for given in inputs])
    acquisitions = recognise(listing.files, listing.chosen)
    belonging = tuple(prefix for each in acquisitions for prefix in each.prefixes)
    documents = [d for d in listing.documents if not ProductFile(d).path.startswith(belonging)]
    from_stac, notes = stac.from_documents(documents, params, needed=not listing.has_images)
    if not acquisitions and not from_stac:
        from_stac = stac.from_items_in_folder(listing.in_folders, params, listing.has_images)
    acquisitions += from_stac
    for archive, error in listing.broken.items():
        # In a folder of plain tiles, an archive may be anything.
        if acquisitions or not listing.has_images or _PRODUCT_NAME.match(archive.name):
            raise error
    if not acquisitions:
        listing.refuse_product_without_bands()
        return Found([])
    belonging += tuple(layer.file.path for each in from_stac for layer in each.layers.values())
    kept, repeats = without_repeats(acquisitions)
    if repeats:
        notes.append(f"Left out as another copy or processing of a product: {listed(repeats)}.")
    local = [document for document in documents if from_stac and not is_url(document)]
    kept.sort(key=lambda each: (str(each.date), each.name, each.sources))
    return Found(kept, notes + listing.left_out(belonging), local, bool(from_stac))


class _Listing:
    """All the files that some inputs stand for, and those that go with them."""

    def __init__(self, inputs: Sequence[str]) -> None:
        self.named: list[ProductFile] = []
        """Those given one by one."""
        self.in_folders: list[ProductFile] = []
        self.documents: list[str] = []
        """What may be STAC: JSON files that were named, and addresses that are not images'."""
        self.broken: dict[ProductFile, InputError] = {}
        self.main_files: list[ProductFile] = []
        self._unknown: list[str] = []
        self._listed: dict[tuple[str, bool], list[ProductFile]] = {}
        for given in inputs:
            self._add(given)
        self.chosen = {*self.named, *self.in_folders}
        self.has_images = any(_is_image(file) for file in self.chosen)
        for archive in [file for file in self.chosen if file.is_archive]:
            self._unpack(archive)
        self.files = [*self.chosen, *self._beside_layers()]

    def left_out(self, belonging: tuple[str, ...]) -> list[str]:
        """Notes on the images that are no product's. One that the user named is refused."""
        for given in self._unknown:
            expand([given])  # Refuses what does not exist.

        def others(files: Sequence[ProductFile]) -> list[str]:
            files = [f for f in files if not f.path.startswith(belonging) and _is_image(f)]
            return [f.name for f in files if not extra_in_name(f.name)]

        if named := others(self.named) + self._unknown:
            raise InputError(
                f"The input holds satellite products, but also {listed(named)}. Give only the "
                "products or their folder, or set input.combine=bands to stack plain files."
            )
        notes = []
        if images := others(self.in_folders):
            notes.append(f"Left out as no part of a satellite product: {listed(images)}.")
        files = (*self.named, *self.in_folders)
        if unfinished := [file.name for file in files if file.name.endswith(UNFINISHED)]:
            notes.append(f"Left out as unfinished downloads: {listed(unfinished)}.")
        return notes

    def refuse_product_without_bands(self) -> None:
        """Otherwise its preview would be opened as a plain file, and mapped."""
        main_files = self.main_files or [file for file in self.chosen if _root_of_main_file(file)]
        has_bands = any(_is_image(file) and not extra_in_name(file.name) for file in self.chosen)
        if main_files and (self.main_files or not has_bands):
            raise InputError(
                f"{min(file.path for file in main_files)} describes a satellite product, but none "
                "of its bands was found with it. Download the whole product. Of Sentinel-1, take "
                "GRD or RTC: SLC is not read."
            )

    def _add(self, given: str) -> None:
        if given.startswith("s3://"):
            self._add_from_bucket(given)
        elif is_url(given):
            self._add_file(given)
        elif (path := Path(given).expanduser()).is_dir():
            if not is_zarr(str(path)):
                self.in_folders += self._list(str(path.absolute()), deep=True)
        elif path.exists():
            self._add_file(str(path.absolute()))
        elif found := glob.has_magic(given) and glob.glob(str(path), recursive=True):  # noqa: PTH207
            for each in sorted(found):
                self._add(each)
        else:
            self._unknown.append(given)

    def _add_from_bucket(self, url: str) -> None:
        file = ProductFile(url)
        is_file = is_scene(url) or file.is_archive or file.name.lower().endswith(".json")
        if is_file and not glob.has_magic(url):
            return self._add_file(url)
        with reading(url):
            bucket = filesystem(url)
            entries = bucket.glob(url, detail=True) if glob.has_magic(url) else {}
            kinds = {f"s3://{key}": entry["type"] == "directory" for key, entry in entries.items()}
            for location, is_folder in (kinds or {url.rstrip("/"): bucket.isdir(url)}).items():
                if is_folder:
                    self.in_folders += self._list(location, deep=True)
                else:
                    self._add_file(location)

    def _add_file(self, location: str) -> None:
        self.named.append(file := ProductFile(location))
        if root := _root_of_main_file(file):
            self.main_files.append(file)
            beside = self._list(root.rpartition("/")[0], deep=root.endswith("/"))
            self.in_folders += [each for each in beside if each.path.startswith(root)]
        elif stac.may_be_a_document(location):
            self.documents.append(location)

    def _list(self, folder: str, deep: bool) -> list[ProductFile]:
        for (listed_folder, was_deep), files in self._listed.items():
            if was_deep and f"{folder}/".startswith(f"{listed_folder}/") and not deep:
                return [file for file in files if file.path.rpartition("/")[0] == folder]
        if (folder, deep) not in self._listed:
            self._listed[folder, deep] = files_in(folder, deep=deep)
        return self._listed[folder, deep]

    def _unpack(self, archive: ProductFile) -> None:
        # Listing a compressed tar means decompressing all of it.
        is_slow = self.has_images and archive.name.lower().endswith("gz")
        if is_slow and archive not in self.named and not _PRODUCT_NAME.match(archive.name):
            return
        try:
            self.chosen.update(archive.members())
        except InputError as error:
            self.broken[archive] = error

    def _beside_layers(self) -> Iterator[ProductFile]:
        """Someone who names only some bands still wants their scaling and their cloud mask."""
        whole = tuple(f"{folder}/" for folder, deep in self._listed if deep)
        folders = set()
        for file in self.chosen:
            if file.member or not may_be_a_layer(file):
                continue
            for found in filter(None, (match(file, product) for product in PRODUCTS)):
                folder = found.root.rpartition("/")[0]
                if not found.root.startswith(whole):
                    folders.add((folder, found.root.endswith("/") and not found.shares_its_folder))
                    if re.search(r"/R\d0m/[^/]*$", file.path):
                        folders |= {(f"{folder}/R{metres}m", False) for metres in (10, 20, 60)}
        for folder, deep in sorted(folders):
            try:
                yield from self._list(folder, deep)
            except InputError:
                continue  # A bucket may allow reading but not listing.


def _is_image(file: ProductFile) -> bool:
    """One that could be mapped: not a picture, nor the output of an earlier run."""
    is_output = file.name.partition(".")[0] in OUTPUTS
    return not (is_output or file.name.lower().endswith(PICTURES)) and is_scene(file.path)


def _root_of_main_file(file: ProductFile) -> str | None:
    if file.name.lower().endswith((".xml", ".txt", ".json", ".safe")):
        for product in PRODUCTS:
            if product.main_file and (found := re.search(product.main_file, file.path, re.I)):
                return file.path[: found.end("root")]
    return None
