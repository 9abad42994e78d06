"""Which files make up which acquisitions, going by their names."""

import bisect
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from fuzzyseg.io.dates import DAY_FORMS, date_in
from fuzzyseg.io.listing import PRODUCT_HINT
from fuzzyseg.io.products.declaration import (
    IMAGE,
    Acquisition,
    LayerFile,
    NamePattern,
    Product,
    layer_key,
)
from fuzzyseg.io.products.files import ProductFile
from fuzzyseg.io.products.known import PRODUCTS

_IMAGE = re.compile(IMAGE, re.IGNORECASE)


@dataclass(frozen=True)
class Match:
    """What a naming reads in a file's path."""

    file: ProductFile
    naming: NamePattern
    found: re.Match[str]

    def __getitem__(self, group: str) -> str:
        return self.found.groupdict().get(group) or ""

    @property
    def root(self) -> str:
        return self.file.path[: self.found.end("root")]

    @property
    def shares_its_folder(self) -> bool:
        """Whether other things than this acquisition's files may start with its root."""
        return "stem" in self.naming.regex.groupindex


def match(file: ProductFile, product: Product) -> Match | None:
    for naming in product.namings:
        if found := naming.regex.search(file.path):
            return Match(file, naming, found)
    return None


def may_be_a_layer(file: ProductFile) -> bool:
    return bool(_IMAGE.search(file.path) and PRODUCT_HINT.search(file.path))


def recognise(files: Sequence[ProductFile], chosen: Collection[ProductFile]) -> list[Acquisition]:
    """The acquisitions that have bands among the chosen files.

    The other files only add quality layers and metadata.
    """
    by_path = sorted(set(files), key=lambda file: file.path)
    paths = [file.path for file in by_path]
    free = list(filter(may_be_a_layer, by_path))
    acquisitions = []
    for product in PRODUCTS:
        taken = set()
        for matches in _groups(free, product):
            # A band may come at several resolutions.
            matches.sort(key=lambda each: -int(each["metres"] or 0))
            layers = {layer_key(each["layer"]): LayerFile(each.file) for each in matches}
            first = next((each for each in matches if each["date"]), matches[0])
            if not any(m.file in chosen for m in matches) or not first.naming.confirms(layers):
                continue
            quality = product.quality_key
            wanted = [m for m in matches if m.file in chosen or layer_key(m["layer"]) == quality]
            start, stop = (bisect.bisect(paths, first.root + end) for end in ("", "\U0010ffff"))
            acquisition = _acquisition(product, first, wanted, by_path[start:stop])
            if acquisition.bands:
                taken |= {each.file for each in matches}
                is_telling = first["stem"] or not first.shares_its_folder
                prefixes = [first.root + first["stem"]] if is_telling else []
                prefixes += [each.file.path for each in matches]
                acquisitions.append(replace(acquisition, prefixes=tuple(prefixes)))
        free = [file for file in free if file not in taken]
    return acquisitions


def _groups(files: Sequence[ProductFile], product: Product) -> list[list[Match]]:
    """The files of each acquisition. People may sort them into folders of images and of masks."""
    by_folder = defaultdict(list)
    for file in files:
        if found := match(file, product):
            by_folder[found.root, found["stem"], found["edit"]].append(found)

    def layers(group: Sequence[Match]) -> set[str]:
        return {layer_key(each["layer"]) for each in group}

    by_name: dict[tuple[str, str], list[list[Match]]] = defaultdict(list)
    # A lone mask comes last, since a group's metadata is looked for beside its first file.
    for group in sorted(by_folder.values(), key=lambda own: layers(own) == {product.quality_key}):
        first = group[0]
        name = first.root.rpartition("/")[2] + first["stem"]
        is_telling = first["date"] and first["date"] in name
        namesakes = by_name[name if is_telling else first.root + first["stem"], first["edit"]]
        if home := next((own for own in namesakes if layers(own).isdisjoint(layers(group))), None):
            home += group
        else:
            namesakes.append(group)
    return [group for namesakes in by_name.values() for group in namesakes]


def _acquisition(
    product: Product, first: Match, matches: Sequence[Match], beside: Sequence[ProductFile]
) -> Acquisition:
    *_, folder, start = first.root.split("/")
    name = (start + first["stem"]).strip("_.-") or folder
    if not start and not re.search(r"\d{8}", name) and first["date"]:
        name = f"{name} {first['date']}"
    is_metadata = re.compile(product.metadata, re.IGNORECASE).fullmatch
    # Unnamed bands are dated by their folder, which may be `2023/7/1/0`, as on AWS.
    folders = re.sub(r"/(\d)(?=/)", r"/0\1", first.root).split("/")[:-1]
    texts = first["date"], name, folder, "-".join(folders[-4:])
    return Acquisition(
        name.removesuffix(".SAFE") + first["edit"],
        product,
        next(filter(None, (date_in([text], DAY_FORMS) for text in texts)), None),
        {layer_key(each["layer"]): LayerFile(each.file) for each in matches},
        tuple(file for file in beside if is_metadata(file.path, len(first.root))),
        first["place"].upper(),
        first["version"],
    )
