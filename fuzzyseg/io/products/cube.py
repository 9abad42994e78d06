"""Cubes of satellite bands in xarray, as odc-stac and stackstac load them.

Those libraries leave the clouds in, and odc-stac the stored numbers too. Neither says which
product it loaded, so the names of the bands have to tell.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fuzzyseg.io.bad_data import holds_flags, is_ancillary_name, is_quality_name
from fuzzyseg.io.bands import SPECTRUM, without_period
from fuzzyseg.io.mosaic.views import View
from fuzzyseg.io.optical import NOT_LIGHT
from fuzzyseg.io.plain.assembly import assemble
from fuzzyseg.io.plain.gathered import gathered
from fuzzyseg.io.products import hls, landsat, sentinel2
from fuzzyseg.io.products.combine import SavedModel
from fuzzyseg.io.products.declaration import Product, ProductBand
from fuzzyseg.io.products.scene import band_aliases
from fuzzyseg.io.quality_rules import CLOUD_RULES
from fuzzyseg.io.readers.cf import is_from_stackstac, plane_dims
from fuzzyseg.io.readers.time_axis import times_along
from fuzzyseg.io.readers.variables import Layers
from fuzzyseg.io.readers.xarray import from_data_array
from fuzzyseg.io.unused import unused_by_files
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params.input import InputParams

USUAL_FILLS = (0, -9999, -32768)
PROBE_SIDE = 256
FRACTIONS_END = 2
"""A band whose dark pixels lie under this holds reflectance already."""


@dataclass(frozen=True)
class Cube:
    arrays: Mapping[str, Any]
    """DataArrays of (time, y, x) or (y, x), by the names that the cube gives them."""
    time: Any
    """The name of the time axis, if there is one."""
    product: Product | None

    @classmethod
    def of(cls, image: Any) -> "Cube | None":
        """None for an xarray object that is no such cube."""
        arrays = _by_band(image)
        spectral = [array for name, array in arrays.items() if _is_spectral(name)]
        if len(spectral) < 2 or not (plane := plane_dims(first := spectral[0])):
            return None
        others = [dim for dim in first.dims if dim not in plane]
        if others[1:] or (others and not times_along(first[others[0]])):
            return None
        arrays = {name: array for name, array in arrays.items() if {*plane} <= {*array.dims}}
        has_clouds = bool(others) and any(name.lower() in CLOUD_RULES for name in arrays)
        if not (has_clouds or is_from_stackstac(image) or _is_from_odc(image)):
            return None
        arrays = {name: array.transpose(..., *plane) for name, array in arrays.items()}
        return cls(arrays, next(iter(others), None), _product_of(arrays, first))

    def open(self, params: InputParams, model: SavedModel | None) -> Mosaic:
        """As its products would open: in reflectance, without clouds, and its dates composited."""
        own = {name: band for name in self.arrays if (band := self._band(name))}
        titles = {name: name for name in self.arrays} | {k: band.name for k, band in own.items()}
        wanted = self._wanted(params, model, titles)
        fills = self.product.fill if self.product else USUAL_FILLS
        layers = {}
        for name, array in self.arrays.items():
            layer = from_data_array(array, 0, "the cube")
            bands = [replace(band, nodata=band.nodata or fills) for band in layer.bands]
            layers[titles[name]] = layer.with_bands(bands)
        notes = []
        # A model that was fitted on stored numbers shows it by its centres.
        expects_counts = model is not None and np.median(model.centres) > 10
        if self.product and not expects_counts:
            notes = self._calibrate(layers, own)
        unused = [t for t in titles.values() if t not in wanted and t.lower() not in CLOUD_RULES]
        if unused and not (params.bands or params.variables or model):
            notes.append(f"Left out of the cube, unless `bands` names them: {', '.join(unused)}.")
        changes = {
            "bands": wanted,
            "composite": params.composite or ("median" if self.time else None),
            # Both would read every date before the work begins, to find what is known already.
            "detect_fill": False,
            "combine": "tiles",
        }
        files = {"": Layers(layers)}
        mosaic = gathered(assemble(files, params.model_copy(update=changes)), is_pixelwise=True)
        mosaic = View([mosaic], mosaic.grid, [*notes, *unused_by_files(params, files, mosaic)])
        mosaic.band_aliases = band_aliases({b.name: b for b in own.values() if b.name in wanted})
        return mosaic

    def _band(self, name: str) -> ProductBand | None:
        """Landsat's own numbers mean other bands on each sensor, so only common names count."""
        band = self.product.band(name) if self.product else None
        return None if band and self.product in landsat.LANDSAT and band.name != name else band

    def _wanted(
        self, params: InputParams, model: SavedModel | None, titles: Mapping[str, str]
    ) -> tuple[int | str, ...]:
        """The bands that the user or the model names, or else those that show the land."""

        def title(name: str) -> str:
            band = self._band(name)
            return band.name if band else name

        if given := params.bands or params.variables:
            return tuple(title(name) if isinstance(name, str) else name for name in given)
        needed = [title(without_period(name)) for name in model.band_names] if model else []
        if needed and set(needed) <= set(titles.values()):
            return tuple(dict.fromkeys(needed))
        return tuple(titles[name] for name in self.arrays if self._shows_land(name))

    def _shows_land(self, name: str) -> bool:
        """A product's other assets are previews, aerosols and coarser copies, such as `red_20m`.

        An index or a height is the user's own addition.
        """
        if band := self._band(name):
            return band.default
        if is_quality_name(name) or is_ancillary_name(name) or holds_flags(self.arrays[name].attrs):
            return False
        is_known = name.lower() in SPECTRUM or re.fullmatch(NOT_LIGHT, name, re.IGNORECASE)
        return self.product is None or bool(is_known)

    def _calibrate(self, layers: dict[str, Any], own: Mapping[str, ProductBand]) -> list[str]:
        """Give the layers their scales and offsets, and return a note."""
        assert self.product
        light = {name: band for name, band in own.items() if not band.name.startswith("lwir")}
        if not light or any(layers[band.name].bands[0].is_scaled for band in light.values()):
            return []
        probed = min(
            light, key=lambda name: (light[name].name != "blue", light[name].name != "red")
        )
        darkest = self._darkest(probed, layers[light[probed].name].bands[0].nodata)
        is_stored = layers[light[probed].name].stored_dtype.kind != "f" or (
            darkest.min() >= FRACTIONS_END
        )
        note = f"Recognised a cube of {self.product.title}. Its bands are read as reflectance."
        scale, offsets = 1.0, np.zeros(len(darkest))
        if is_stored and self.product in landsat.LANDSAT:
            scale, offsets[:] = landsat.SURFACE_REFLECTANCE
        elif is_stored:
            scale = 1 / sentinel2.QUANTIFICATION
            if self.product not in hls.HLS:
                offsets = self._has_offset(probed, darkest) * sentinel2.OFFSET * scale
                count = np.count_nonzero(offsets)
                note += f" The offset of 1000 is removed from {count} of its {len(offsets)} dates."
        for title in (band.name for band in light.values()):
            dated = zip(
                layers[title].bands, np.resize(offsets, len(layers[title].bands)), strict=True
            )
            layers[title] = layers[title].with_bands(
                [replace(band, scale=scale, offset=float(offset)) for band, offset in dated]
            )
            layers[title].quantity = "reflectance"
        return [note]

    def _darkest(self, name: str, fills: tuple[float, ...]) -> np.ndarray:
        """The 2nd percentile of each date's clear pixels, or infinity, from a small window."""
        import dask

        rule = self.product.quality if self.product else None
        flags = [a for key, a in self.arrays.items() if rule and key.lower() == rule.layer.lower()]
        arrays = [self.arrays[name], *(a for a in flags if a.shape == self.arrays[name].shape)]
        middle = [slice(n // 2, n // 2 + PROBE_SIDE // 2) for n in arrays[0].shape[-2:]]
        everywhere = [slice(None, None, n // PROBE_SIDE + 1) for n in arrays[0].shape[-2:]]
        for window in (middle, everywhere):
            read = dask.compute(*(array[..., *window].data for array in arrays))
            values, *codes = (planes.reshape(-1, *planes.shape[-2:]) for planes in read)
            clear = np.isfinite(values) & ~np.isin(values, fills)
            if rule and codes:
                clear &= rule.is_clear(codes[0][np.newaxis])
            if clear.any():
                break
        dates = zip(values, clear, strict=True)
        return np.array([np.percentile(v[c], 2) if c.any() else np.inf for v, c in dates])

    def _has_offset(self, name: str, darkest: np.ndarray) -> np.ndarray:
        """For each date of Sentinel-2: by the items' properties that stackstac keeps, or by pixels.

        Dates on one side of the offset's introduction are judged together, since a cloudy one
        shows no dark ground. One that is brighter than the others by the offset was reprocessed.
        """
        array, count = self.arrays[name], len(darkest)
        if (baseline := array.coords.get("s2:processing_baseline")) is not None:
            versions = np.char.replace(np.ravel(baseline).astype(str), ".", "")
            is_removed = np.ravel(array.coords.get("earthsearch:boa_offset_applied", False)) == 1
            return np.resize(
                (versions >= sentinel2.FIRST_BASELINE_WITH_OFFSET) & ~is_removed, count
            )
        days = [time.date() for time in times_along(array[self.time])] if self.time else [None]
        is_late = np.array([not day or day >= sentinel2.FIRST_DAY_WITH_OFFSET for day in days])
        lowest = np.array([darkest[is_late == late].min() for late in is_late])
        in_era = [sentinel2.carries_offset(*each) for each in zip(lowest, days, strict=True)]
        is_raised = (darkest > lowest - 0.85 * sentinel2.OFFSET) & (darkest < sentinel2.BRIGHT)
        return np.array(in_era) | is_raised


def _by_band(image: Any) -> dict[str, Any]:
    """A Dataset's variables, or a DataArray's slices along the axis that names its bands."""
    if hasattr(image, "subtree"):
        return {}
    if hasattr(image, "data_vars"):
        return {str(name): array for name, array in image.data_vars.items()}
    for dim in image.dims:
        names = image[dim].to_numpy().tolist()
        if all(isinstance(name, str) for name in names) and len(set(names)) == len(names):
            return {name: image.isel({dim: at}) for at, name in enumerate(names)}
    return {}


def _is_spectral(name: str) -> bool:
    return name.lower() in SPECTRUM or sentinel2.SENTINEL2_L2A.band(name) is not None


def _is_from_odc(image: Any) -> bool:
    """It stores the EPSG code in the grid mapping's value, where rioxarray stores 0."""
    mapping = image.coords.get("spatial_ref")
    return mapping is not None and mapping.ndim == 0 and mapping.item() not in (0, "")


def _product_of(arrays: Mapping[str, Any], first: Any) -> Product | None:
    names = {name.lower() for name in arrays}
    if "fmask" in names:
        is_hls = not names.isdisjoint(("b02", "b03", "b04"))
        return hls.HLS[names.isdisjoint(("b8a", "b08", "b12"))] if is_hls else None
    if "qa_pixel" in names:
        return landsat.LANDSAT[0] if "red" in names or "nir08" in names else None
    is_named_so = not names.isdisjoint(("b8a", "rededge3")) and first.dtype != np.int16
    is_sentinel2 = "scl" in names or is_named_so or "s2:processing_baseline" in first.coords
    return sentinel2.SENTINEL2_L2A if is_sentinel2 else None
