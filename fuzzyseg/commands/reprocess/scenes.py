"""Which entries of a folder are scenes, and which files belong to each."""

import datetime
import logging
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from fuzzyseg.errors import InputError, NoItem, NoValidPixel
from fuzzyseg.io import is_scene
from fuzzyseg.io.dates import DAY_FORMS, date_in
from fuzzyseg.io.listing import is_zarr, natural_order
from fuzzyseg.io.locations import Unreachable, is_url, reading, with_slashes
from fuzzyseg.io.mosaic.views import View, flagged_parts
from fuzzyseg.io.open import DEFAULTS, open_mosaic, open_products
from fuzzyseg.io.products import Acquisition, NoClearPixel, find_acquisitions
from fuzzyseg.io.products.files import ProductFile
from fuzzyseg.io.products.recognise import recognise
from fuzzyseg.io.products.repeats import without_repeats
from fuzzyseg.io.products.stac import may_be_a_document
from fuzzyseg.io.remote import filesystem
from fuzzyseg.model import FittedModel
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params.input import InputParams
from fuzzyseg.redaction import redact
from fuzzyseg.store.hashing import fingerprint, for_each, stamp

# Those that can change the pixels or their place: world files, headers, masks and GDAL's own.
SIDECAR = re.compile(r"(.+?)\.(aux\.xml|msk|hdr|prj|wld|\w\ww|(?:tif|jpg|png)w)", re.IGNORECASE)
ARCHIVE_END = re.compile(r"(\.SAFE)?\.(zip|tar|tar\.gz|tgz)$", re.IGNORECASE)
RESULT_MARKS = (".fuzzyseg", "result.zarr", "dataset.json")
MOST_LEFT_OUT = 3
"""Of a group's members. More point to a fault that they share, such as expired credentials."""


@dataclass(frozen=True)
class Scene:
    root: str
    """With forward slashes on any system."""
    entry: str
    """The name of its file or subfolder in `root`."""
    is_folder: bool = False
    sidecars: tuple[str, ...] = ()
    acquisition: Acquisition | None = None
    """For a product without a file or folder of its own: loose bands, or a STAC item. `entry` is
    then its name."""
    members: tuple["Scene", ...] = ()
    """For a day's granules, or the dates of a period. `entry` is then the group's title."""
    is_period: bool = False
    left_out: tuple[str, ...] = ()
    """A sentence on each member that this run goes without."""

    @property
    def parts(self) -> tuple["Scene", ...]:
        return self.members or (self,)

    @property
    def location(self) -> str:
        return f"{self.root}/{self.entry}"

    @property
    def locations(self) -> tuple[str, ...]:
        """What `fuzzyseg run` would be given for it."""
        return tuple(each for part in self.parts for each in part.sources or [part.location])

    @property
    def stem(self) -> str:
        if self.acquisition or self.members:
            return re.sub(r"[^\w.-]", "-", self.entry).lstrip(".") or "item"
        if self.is_folder and not is_scene(self.location):
            return self.entry
        if ARCHIVE_END.search(self.entry):
            return ARCHIVE_END.sub("", self.entry)
        return PurePosixPath(self.entry.removesuffix(".gz")).stem

    @property
    def files(self) -> tuple[str, ...]:
        """Those in `root` that it consists of, besides the `sources`."""
        listed = (part for part in self.parts if not part.acquisition)
        return tuple(file for part in listed for file in (part.entry, *part.sidecars))

    @property
    def sources(self) -> tuple[str, ...]:
        """The whole paths or addresses of its acquisitions' files."""
        return tuple(s for part in self.parts if part.acquisition for s in part.acquisition.sources)

    @property
    def date(self) -> datetime.date | None:
        """The day, as far as it is known without opening the scene. A period has its first."""
        if self.is_period:
            return date_in([period_of(self.entry)])
        return self.acquisition.date if self.acquisition else date_in([self.entry], DAY_FORMS)

    def catalogue_stamps(self) -> dict[str, str]:
        """For each asset on a web server, text that changes when its item is processed anew.

        Only one of an item's assets is asked for its ETag, since a search may list thousands of
        items, and many servers give none.
        """
        items = [
            (item, urls)
            for item in (part.acquisition for part in self.parts if part.acquisition)
            if (urls := [url for url in item.sources if url.startswith(("http://", "https://"))])
        ]
        tags = for_each(stamp, [urls[0] for _, urls in items])
        stamps: dict[str, str] = {}
        for item, urls in items:
            scalings = [layer.scalings for layer in item.layers.values()]
            stamps |= dict.fromkeys(urls, fingerprint(item.version, scalings, tags[urls[0]]))
        return stamps

    def products(self, params: InputParams) -> list[Acquisition]:
        """The satellite products that it holds, from their names and metadata."""
        if self.members:
            found = [each for member in self.members for each in member.products(params)]
            return without_repeats(found)[0]
        if self.acquisition:
            return [self.acquisition]
        if params.combine != "auto":
            return []
        return find_acquisitions([self.location], params).acquisitions

    def is_all_cloud(self, error: Exception, params: InputParams) -> bool:
        """Whether that is why mapping it failed. A blank file with no mask is a mistake."""
        if isinstance(error, NoValidPixel):  # A product may be clear only outside the area.
            return bool(self.products(params) or flagged_parts(self.open(params)))
        return isinstance(error, NoClearPixel)

    def without_broken(self, error: Exception) -> "Scene | None":
        """The rest of a group, if the error blames one member and waiting would not help."""
        if not isinstance(error, InputError) or isinstance(error, Unreachable):
            return None
        blamed = [member for member in self.members if member.is_named_in(str(error))]
        if len(blamed) != 1 or len(self.members) == 1 or len(self.left_out) == MOST_LEFT_OUT:
            return None
        rest = tuple(member for member in self.members if member is not blamed[0])
        why = f"Mapped without {blamed[0].entry}, until it can be read. {self.describe(error)}"
        return replace(self, members=rest, left_out=(*self.left_out, why))

    def is_named_in(self, text: str) -> bool:
        names = (re.escape(redact(each)) for each in self.locations)
        return any(re.search(rf"{name}(?![\w-])", text) for name in names)

    def describe(self, error: Exception) -> str:
        """For the summary, which is shared, so with paths from the folder of scenes."""
        text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        return redact(text).replace(f"{self.root}/", "")

    def open(self, params: InputParams, model: FittedModel | None = None) -> Mosaic:
        mosaic = self._open(params, model)
        return View([mosaic], mosaic.grid, self.left_out) if self.left_out else mosaic

    def _open(self, params: InputParams, model: FittedModel | None) -> Mosaic:
        if any(part.acquisition for part in self.parts):
            return open_products(self.products(params), params, model)
        if self.is_period:
            params = params.model_copy(update={"composite": params.composite or "median"})
        return open_mosaic([part.location for part in self.parts], params, model=model)


def period_of(title: str) -> str:
    """The month or the year. A title goes on to name its site, if there are several."""
    return title.partition(" ")[0]


def find_scenes(
    source: str | Path, out: str, left_out: Collection[str], params: InputParams = DEFAULTS
) -> list[Scene]:
    """Those of a folder or of a STAC document or search, unless their date is not wanted.

    `out` and `left_out` are absolute.
    """
    scenes = []
    if may_be_a_document(str(source)):
        root = with_slashes(Path(source).expanduser().resolve().parent)
        try:
            found = find_acquisitions([source], params).acquisitions
        except NoItem as empty:
            logging.getLogger("fuzzyseg").warning("%s", empty)
            return []
        scenes = [Scene(root, each.name, acquisition=each) for each in found]
    scenes = scenes or _in_folder(source, out, left_out)
    return [scene for scene in scenes if not scene.date or params.includes(scene.date)]


def _in_folder(folder: str | Path, out: str, left_out: Collection[str]) -> list[Scene]:
    """Each image file, product, and subfolder of images that are not results, in natural order."""
    place = str(folder).rstrip("/") if is_url(str(folder)) else Path(folder).expanduser().resolve()
    root, out, left_out = with_slashes(place), with_slashes(out), set(map(with_slashes, left_out))
    if root == out:
        raise InputError(f"--out is the folder of scenes itself. Give another, such as {out}/maps.")
    entries = _list(root)
    sidecars = defaultdict(list)
    for entry in sorted(entries):
        if found := SIDECAR.fullmatch(entry):
            sidecars[found[1]].append(entry)
    scenes, belonging = _loose_products(root, entries)
    unpacked = {entry.removesuffix(".SAFE") for entry, is_folder in entries.items() if is_folder}
    for entry in sorted(entries, key=lambda name: (natural_order(name), name)):
        location = f"{root}/{entry}"
        if entry.startswith(".") or location in left_out or f"{out}/".startswith(f"{location}/"):
            continue
        is_copy = ProductFile(location).is_archive and ARCHIVE_END.sub("", entry) in unpacked
        is_copy |= entry.endswith(".gz") and entry.removesuffix(".gz") in entries
        if is_copy or (not entries[entry] and ProductFile(location).path.startswith(belonging)):
            continue
        if _is_input(location, entries[entry]):
            companions = {*sidecars[entry], *sidecars[PurePosixPath(entry).stem]} - {entry}
            scenes.append(Scene(root, entry, entries[entry], tuple(sorted(companions))))
    return scenes


def _loose_products(root: str, entries: Mapping[str, bool]) -> tuple[list[Scene], tuple[str, ...]]:
    """Those whose several files lie directly in the folder, and how those files' paths start."""
    files = [ProductFile(f"{root}/{name}") for name, is_folder in entries.items() if not is_folder]
    scenes = []
    starts: list[str] = []
    for each in recognise(files, set(files)):
        if len(each.sources) > 1:
            scenes.append(Scene(root, each.name, acquisition=each))
            starts += each.prefixes
    return scenes, tuple(starts)


def _list(root: str) -> dict[str, bool]:
    """Names, and whether each is a folder."""
    if not is_url(root) and Path(root).is_file():
        raise InputError(f"{root} is a file. Give a folder of scenes, or use `fuzzyseg run`.")
    with reading(root):
        if not is_url(root):
            return {path.name: path.is_dir() for path in Path(root).iterdir()}
        prefix = root.partition("://")[2]
        found = filesystem(root).ls(root, detail=True)
        names = {each["name"].removeprefix(prefix).strip("/"): each["type"] for each in found}
        return {name: kind == "directory" for name, kind in names.items() if name}


def _is_packed_product(location: str) -> bool:
    is_archive = ProductFile(location).is_archive
    return is_archive and bool(find_acquisitions([location], DEFAULTS).acquisitions)


def _is_input(location: str, is_folder: bool) -> bool:
    """Whatever cannot be looked into may be a scene, and is reported as one that failed."""
    try:
        if not is_folder:
            return is_scene(location) or _is_packed_product(location)
        inside = _list(location)
    except InputError:
        return True
    return inside.keys().isdisjoint(RESULT_MARKS) and (
        is_zarr(location)
        or any(
            _is_input(f"{location}/{name}", is_folder)
            for name, is_folder in inside.items()
            if not name.startswith(".")
        )
    )
