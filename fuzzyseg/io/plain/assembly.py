"""Decides how several files make one scene: as its bands, its tiles or its slices."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.georeference import crs_of, is_georeferenced, same_crs, to_map
from fuzzyseg.io.bands import match_bands
from fuzzyseg.io.dates import time_of_year
from fuzzyseg.io.decode import StoredMosaic
from fuzzyseg.io.fill import without_fill
from fuzzyseg.io.listing import natural_order
from fuzzyseg.io.locations import describe, file_name
from fuzzyseg.io.mosaic.composite import composite
from fuzzyseg.io.mosaic.placement import lay_out, pixel_size
from fuzzyseg.io.mosaic.scales import check_scales
from fuzzyseg.io.mosaic.selection import select_bands
from fuzzyseg.io.mosaic.views import Patchwork, Stacked, View
from fuzzyseg.io.plain.balance import balance
from fuzzyseg.io.plain.bandsets import (
    SPECTRUM,
    band_in_name,
    differing_parts,
    extra_in_name,
    stack,
)
from fuzzyseg.io.plain.dated import split_by_date
from fuzzyseg.io.plain.quality import is_cloud_mask, screened, screened_by_file, settle_codes
from fuzzyseg.io.readers.variables import Layers
from fuzzyseg.mosaic import Mosaic, spelling
from fuzzyseg.params.input import InputParams


def without_extras(
    files: Sequence[str], params: InputParams
) -> tuple[list[str], list[str], tuple[str, ...]]:
    """The files without the quality layers and previews that `bands` does not name.

    Also the cloud masks among those, and a note.
    """
    named = {str(band).lower() for band in params.bands or ()}
    extras = [f for f in files if (word := extra_in_name(f)) and word.lower() not in named]
    if not extras or len(extras) == len(files) or params.combine != "auto":
        return list(files), [], ()
    listed = ", ".join(dict.fromkeys(file_name(file).name for file in extras[:8]))
    note = (
        f"Left out as quality layers, previews or panchromatic: {listed}"
        f"{', …' if len(extras) > 8 else '.'} Set input.combine to use every file."
    )
    masks_clouds = params.clouds == "auto" and not params.is_version_1
    masks = [file for file in extras if masks_clouds and is_cloud_mask(file)]
    left_out = set(extras)
    return [file for file in files if file not in left_out], masks, (note,)


def assemble(
    files: Mapping[str, Layers],
    params: InputParams,
    notes: Sequence[str] = (),
    by_date: bool = True,
    cloud_masks: Mapping[str, Layers] | None = None,
) -> Mosaic:
    masks = _first_images(cloud_masks or {})
    images = _first_images(files)
    # A VRT often lies in one folder with its sources.
    covered = {source for image in images.values() for source in image.sources[1:]}
    files = {f: files[f] for f, image in images.items() if covered.isdisjoint(image.sources[:1])}
    files, scenes, params = split_by_date(files, params) if by_date else (files, [], params)
    if not scenes:
        pieces = _pieces(files, masks, params)
        settle_codes(pieces)
        return _of_one_date(files, pieces, params, notes)
    native = params.model_copy(update={"crs": None, "resolution": None})
    parts: list[Mosaic] = []
    dated = [_pieces(scene_files, masks, native) for _, scene_files in scenes]
    settle_codes(piece for pieces in dated for piece in pieces)
    for (date, scene_files), pieces in zip(scenes, dated, strict=True):
        scene = _of_one_date(scene_files, pieces, native)
        parts.append(View([scene], scene.grid))
        parts[-1].date = date
    parts = _alike(parts, params)
    if len({part.grid.shape for part in parts}) > 1 or any(crs_of(part.grid) for part in parts):
        _check_placed(parts)
    if not params.composite:
        notes = (*notes, "The files' names hold dates. Set input.combine=tiles to ignore them.")
    mosaic = composite(parts, params)
    mosaic = View([mosaic], mosaic.grid, notes)
    mosaic.name = describe(list(files)) or mosaic.name
    return mosaic


def _first_images(files: Mapping[str, Layers]) -> dict[str, StoredMosaic]:
    return {file: next(iter(layers.by_name.values())) for file, layers in files.items()}


def _pieces(
    files: Mapping[str, Layers], cloud_masks: Mapping[str, StoredMosaic], params: InputParams
) -> list[Mosaic]:
    """The tiles or slices of one date."""
    images = _first_images(files)
    combine = (
        _guess(images, params) if params.combine == "auto" and len(files) > 1 else params.combine
    )

    if combine == "bands" and len(files) > 1:
        groups = _by_footprint(images) if params.combine == "auto" else [list(images)]
        parts = [_band_set({file: files[file] for file in group}, params) for group in groups]
    else:
        groups = [[file] for file in files]
        parts = [_scene(layers, params) for layers in _with_one_alpha(list(files.values()))]
    parts = _alike(parts, params)
    if params.detect_fill and not params.is_version_1:
        parts = without_fill(parts)
    if cloud_masks:
        parts = [screened_by_file(*pair, cloud_masks) for pair in zip(parts, groups, strict=True)]
    return parts


def _of_one_date(
    files: Mapping[str, Layers], parts: list[Mosaic], params: InputParams, notes: Sequence[str] = ()
) -> Mosaic:
    if params.combine == "slices" and len(parts) > 1:
        parts = [_pile(parts)]
    elif len(parts) > 1:
        _check_placed(parts)
        notes = (
            *notes,
            f"{len(parts)} tiles form the mosaic. Where they overlap, the {params.overlap} with "
            "data gives the pixel (input.overlap).",
        )
        if params.balance == "auto":
            parts, balanced = balance(parts)
            notes = (*notes, *balanced)
    mosaic = lay_out(
        parts[:: 1 if params.overlap == "first" else -1], params.crs, params.resolution
    )
    if len(files) > 1 or notes:
        mosaic = View([mosaic], mosaic.grid, notes)
        mosaic.name = describe(list(files))
    return mosaic


def _scene(layers: Layers, params: InputParams) -> Mosaic:
    if "" in layers.by_name:
        image = layers.by_name[""]
        chosen = image.selecting(params)
        unused = [(image, band) for band in image.bands if band.name not in chosen.band_names]
        return screened(chosen, len(image.bands), unused, params)
    return stack(layers.by_name, params, layers.notes)


def _guess(images: Mapping[str, StoredMosaic], params: InputParams) -> str:
    shared = [group for group in _by_footprint(images) if len(group) > 1]
    if not shared:
        return "tiles"
    grids = [image.grid for image in images.values()]
    if all(grid.is_volume for grid in grids):
        return "bands"
    are_single = all(len(image.bands) == 1 for image in images.values())
    if are_single and all(_are_band_names(group, images) for group in shared):
        return "bands"
    if all(map(is_georeferenced, grids)) and not are_single:
        for group in shared if params.overlap == "first" else ():
            if len({time_of_year(file_name(file).stem) for file in group} - {None}) > 1:
                raise InputError(
                    f"{describe(group)} show the same ground at several times of year, but have "
                    "no dates. Name them as 2024-05 or May_2024 to map their median, or set "
                    "input.combine=tiles if the others only fill the gaps of the first."
                )
        return "tiles"
    raise InputError(
        f"{describe(shared[0])} cover the same ground, and their names do not tell whether they "
        "are bands of one scene. Set input.combine to bands, to tiles (where one fills the gaps "
        "of another) or to slices (of a volume), or give a single file."
    )


def _are_band_names(files: Sequence[str], images: Mapping[str, StoredMosaic]) -> bool:
    """Each names another band, or the same at another resolution, as in Sentinel-2."""
    bands = {(_band_title(file), pixel_size(images[file].grid)) for file in files}
    return len(bands) == len(files) and all(title for title, _ in bands)


def _band_title(file: str) -> str | None:
    return extra_in_name(file) or band_in_name(file)


def _by_footprint(images: Mapping[str, StoredMosaic]) -> list[list[str]]:
    """Groups of files whose corners agree to within the coarser of their pixels.

    Files that name different bands may differ more, as they do when cropped one by one.
    """
    files, grids = list(images), [image.grid for image in images.values()]
    corners = np.array(
        [np.ravel(to_map(g, (np.array([0, g.shape[2]]), np.array([0, g.shape[1]])))) for g in grids]
    )
    sizes = np.array([pixel_size(grid) for grid in grids])
    titles = np.array([_band_title(file) or "" for file in files])
    groups, free = [], np.ones(len(files), bool)
    for at in range(len(files)):
        if free[at]:
            slack = 0.75 * np.maximum(sizes, sizes[at])
            if titles[at]:
                slack[(titles != titles[at]) & (titles != "")] += (
                    sizes[at] * min(grids[at].shape[1:]) / 4
                )
            near = np.abs(corners - corners[at]).max(axis=1) < slack
            members = [
                i for i in np.flatnonzero(near & free) if same_crs(grids[i].crs, grids[at].crs)
            ]
            free[members] = False
            groups.append([files[member] for member in members])
    return groups


def _band_set(files: Mapping[str, Layers], params: InputParams) -> Mosaic:
    images = _first_images(files)
    first, *others = images.values()
    for other in others:
        is_placed = all(is_georeferenced(m.grid) or m.grid.affine for m in (first, other))
        if not is_placed and other.grid.shape != first.grid.shape:
            raise InputError(
                f"{first.name} and {other.name} differ in size, and are not georeferenced, so "
                "they cannot be bands of one scene. Give files of one size."
            )
    named = _are_band_names(list(files), images)
    titles = [_band_title(file) or "" for file in files] if named else differing_parts(list(files))
    chosen: dict[str, str] = {}
    for title, file in zip(titles, files, strict=True):
        rivals = chosen.get(title, file), file
        chosen[title] = min(rivals, key=lambda rival: pixel_size(images[rival].grid))
    # Files in alphabetical order were listed by a shell; any other order is the user's own.
    if list(files) in (
        sorted(files),
        sorted(files, key=str.lower),
        sorted(files, key=natural_order),
    ):
        chosen = {title: chosen[title] for title in sorted(chosen, key=_spectral_order)}
    layers = {
        f"{title} {variable}".strip(): layer
        for title, file in chosen.items()
        for variable, layer in files[file].by_name.items()
    }
    return stack(layers, params, [f"The files are bands, in this order: {', '.join(chosen)}."])


def _spectral_order(title: str) -> tuple[int, list[str | int]]:
    place = SPECTRUM.index(title.lower()) if title.lower() in SPECTRUM else -1
    return len(SPECTRUM) if extra_in_name(title) else place, natural_order(title)


def _with_one_alpha(tiles: list[Layers]) -> list[Layers]:
    """A fourth band that one tile shows to be an image is one in the blank tiles too."""
    images = [tile.by_name.get("") for tile in tiles]
    fullest = max((image.bands for image in images if image), key=len, default=())
    for image in images:
        if image and image.masks and image.masks[0].index == len(image.bands) == len(fullest) - 1:
            image.masks = image.masks[1:]
            image.use([*image.bands, fullest[-1]])
    return tiles


def _alike(parts: Sequence[Mosaic], params: InputParams) -> list[Mosaic]:
    """The parts with their bands in the first one's order."""
    first, alike = parts[0], []
    for part in parts:
        ours, theirs = first.band_names, part.band_names
        places = match_bands(ours, part) or []
        # The descriptions in a tile may be its own, but a band set's names say what it holds.
        differ = isinstance(part, Stacked) and {*map(spelling, ours)} != {*map(spelling, theirs)}
        if differ or len(places) != len(theirs) or first.grid.shape[0] != part.grid.shape[0]:
            raise InputError(
                f"{first.name} ({_contents(first)}) and {part.name} ({_contents(part)}) cannot "
                "form one mosaic. Name only the scene's files, pick the same --bands by name, or "
                "set input.combine=bands."
            )
        alike.append(select_bands(part, places))
    if params.combine == "auto":
        check_scales(alike, "Convert one, or set input.combine=tiles if they are.")
    return alike


def _contents(part: Mosaic) -> str:
    planes = f"; {part.grid.shape[0]} slices" if part.grid.is_volume else ""
    return ", ".join(part.band_names[:12]) + planes


def _check_placed(parts: Sequence[Mosaic]) -> None:
    has_crs = any(crs_of(part.grid) for part in parts)
    for part in parts:
        if not is_georeferenced(part.grid) or (has_crs and not crs_of(part.grid)):
            raise InputError(
                f"{part.name} is not georeferenced, so it has no place in a mosaic. Leave it out, "
                "or treat each file as a scene of its own with `fuzzyseg reprocess`."
            )


def _pile(parts: Sequence[Mosaic]) -> Mosaic:
    _, height, width = shape = parts[0].grid.shape
    for part in parts:
        if part.grid.shape != (1, height, width):
            raise InputError(
                f"{part.name} has shape {part.grid.shape} and {parts[0].name} {shape}, but "
                "slices must be flat and of one size. Name only the volume's files."
            )
    places = [Box.whole(shape)._replace(z=slice(z, z + 1)) for z in range(len(parts))]
    grid = replace(parts[0].grid, shape=(len(parts), height, width), kind="stack")
    return Patchwork(parts, places, grid)
