"""From a raster's bands to one value for each pixel."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from segeval.errors import InputError, NotAClassMapError
from segeval.formats.base import Mask, Pixels, Raster, either, missing_in
from segeval.formats.channels import holds_labels
from segeval.geo.grid import Window
from segeval.inputs.decoder import GREY, BandMode, Decoder
from segeval.inputs.spec import Role, Source
from segeval.model.legend import Legend
from segeval.paths import is_remote

_STRIP_PIXELS, _STRIP_VALUES = 2**22, 2**24


class BandValues(NamedTuple):
    """A window's values, the one among them that marks nodata, and the pixels that are hidden."""

    array: NDArray[Any]
    nodata: float | None
    hidden: Mask | None


def to_values(pixels: Pixels, raster: Raster, decoder: Decoder) -> BandValues:
    bands = stored_bands(pixels, raster)
    tagged = [missing_in(bands, tag) for tag in raster.more_nodata]
    hidden = either(pixels.masked, pixels.transparent, *tagged)
    if decoder.band_mode == "band" and decoder.threshold is None:
        return BandValues(bands[0], raster.nodata, hidden)
    hidden = either(hidden, missing_in(bands, raster.nodata))
    if decoder.band_mode == "colour":
        return BandValues(_packed(bands), None, hidden)
    slack = 0.0
    if raster.scales:
        scales, offsets = np.array([raster.scales[band - 1] for band in raster.bands]).T
        bands = bands * scales[:, None, None] + offsets[:, None, None]
        np.clip(bands, 0, 1, out=bands, where=abs(bands - 0.5) < 0.500001)  # 1 may round to more
        slack = 1e-7 * np.abs((decoder.threshold or 0) - offsets).max()  # a scale may be float32
    if decoder.threshold is not None:
        least = decoder.threshold - slack
        return BandValues((bands.max(axis=0) >= least).view(np.uint8), None, hidden)
    if decoder.band_mode == "argmax":
        highest = pixels.bands[0] if raster.is_ranked else bands.argmax(axis=0)
        return BandValues(highest.astype(np.min_scalar_type(len(raster.bands))), None, hidden)
    return BandValues(bands, None, hidden)


def stored_bands(pixels: Pixels, raster: Raster) -> NDArray[Any]:
    """The bands that hold stored values, which an arg-max that was taken already does not."""
    return pixels.bands[1:] if raster.is_ranked else pixels.bands


def _packed(bands: NDArray[Any]) -> NDArray[np.uint32]:
    """Colours as 0xRRGGBB. A single band is grey."""
    channels = np.zeros((*bands.shape[1:], 4), np.uint8)
    for byte, band in enumerate(np.broadcast_to(bands, (3, *bands.shape[1:]))[::-1]):
        channels[..., byte] = band
    return channels.view("<u4")[..., 0]


def palette_of(legend: Legend) -> dict[int, int | None]:
    """The code of each colour. A class wins a colour that it shares with ignored codes."""
    owners: dict[int, list[int]] = {}
    for code, colour in legend.colours.items():
        owners.setdefault(int(colour[1:], 16), []).append(code)
    palette: dict[int, int | None] = {}
    for packed, codes in owners.items():
        classes = [code for code in codes if code not in legend.ignore] or codes[:1]
        palette[packed] = classes[0] if len(classes) == 1 else None
    return palette


def choose_band_mode(
    rasters: Sequence[Raster], source: Source, role: Role, legend: Legend
) -> tuple[BandMode, list[Raster]]:
    """Decide, once for all of a source's rasters, how bands become values, and which to read."""
    band = source.band
    if band == "argmax":
        if source.threshold is not None:
            raise InputError(f"--{role}-band argmax and --{role}-threshold exclude each other.")
        rasters = with_all_bands(rasters)
        for raster in rasters:
            if len(raster.bands) < 2:
                raise InputError(f"{raster.name} has one band, so there is no arg-max to take.")
        return "argmax", rasters
    if band is not None:
        return "band", [_with_band(raster, band) for raster in rasters]
    for raster in rasters:
        if len(raster.bands) > 1 and raster.colour_interpretation != "rgb":
            raise _several_bands(raster, role)
    if source.threshold is not None:
        return "band", list(rasters)
    if _holds_colours(rasters, palette_of(legend)):
        for raster in rasters:
            if raster.colour_interpretation == "palette":
                raise InputError(
                    f"{raster.name} has a palette, and other masks beside it hold colours. "
                    f"Pass --palette colour, or choose with --{role}-glob."
                )
            if raster.dtype != np.uint8:
                raise _several_bands(raster, role)
        return "colour", list(rasters)
    return "band", [replace(r, bands=r.bands[:1]) if len(r.bands) > 1 else r for r in rasters]


def with_all_bands(rasters: Sequence[Raster]) -> list[Raster]:
    """Take a fourth 8-bit band as scores, unless it looks like alpha in all of the rasters."""
    if looks_like_alpha([raster for raster in rasters if raster.alpha_may_be_data]):
        return list(rasters)
    return [_with_four_bands(r) if r.alpha_may_be_data else r for r in rasters]


def looks_like_alpha(rasters: Sequence[Raster]) -> bool:
    """Whether band 4 is only ever 0 or 255, and is 255 over other data, as no one-hot band is."""
    covers_data = False
    for raster in rasters:
        for (*others, fourth), *_ in read_strips(_with_four_bands(raster)):
            if ((fourth != 0) & (fourth != 255)).any():
                return False
            covers_data = covers_data or bool((np.any(others, axis=0) & (fourth == 255)).any())
    return covers_data


def _with_four_bands(raster: Raster) -> Raster:
    return replace(raster, bands=(1, 2, 3, 4), alpha=None)


def _with_band(raster: Raster, band: int) -> Raster:
    if band not in (*raster.bands, raster.alpha):
        raise InputError(
            f"{raster.name} has no band {band}: its bands are 1 to {len(raster.bands)}."
        )
    # A stack's fourth band is not what hides the others.
    return (replace(raster, alpha=None) if raster.alpha_may_be_data else raster).only(band)


def _several_bands(raster: Raster, role: Role) -> InputError:
    if role in ("zones", "mask"):
        return InputError(f"{raster.name} has {len(raster.bands)} bands, and --{role} takes one.")
    if can_be_sampled(raster) and holds_labels([raster]):
        return NotAClassMapError(
            f"{raster.name} has {len(raster.bands)} bands, each of which holds labels. "
            f"Choose one with --{role}-band N."
        )
    return NotAClassMapError(
        f"{raster.name} has {len(raster.bands)} bands of {raster.dtype}, which are not mask "
        f"colours. Choose one with --{role}-band N, or for class scores --{role}-band argmax."
        + " For one map of several, write --for MAP band=argmax."
        * (role == "predicted")
    )


def _holds_colours(rasters: Sequence[Raster], palette: dict[int, int | None]) -> bool:
    """Whether any pixel is not grey, or else whether every grey is a colour of the legend."""
    greys: set[int] = set()
    for raster in rasters:
        if raster.colour_interpretation == "rgb" or (raster.alpha and palette):
            for pixels in read_strips(raster):
                hidden = either(pixels.masked, pixels.transparent)
                shown = pixels.bands if hidden is None else pixels.bands[:, ~hidden]
                if (shown[0] != shown[1:]).any():
                    return True
                if palette and all(grey * GREY in palette for grey in greys):
                    greys.update(np.unique(shown[0]).tolist())
    return bool(greys) and all(grey * GREY in palette for grey in greys)


def can_be_sampled(raster: Raster) -> bool:
    """Whether a look at its pixels before the scan costs neither requests nor computing."""
    return raster.dask_array is None and not is_remote(raster.name)


def read_strips(raster: Raster) -> Iterator[Pixels]:
    height, width = raster.grid.shape
    rows = -(-_STRIP_PIXELS // width // raster.block[0]) * raster.block[0]
    if len(raster.bands) > _STRIP_VALUES // _STRIP_PIXELS:  # a block may be a whole slice
        rows = -(-_STRIP_VALUES // width // len(raster.bands))
    with closing(raster.open()) as reader:
        for top in range(0, height, rows):
            yield reader.read(Window(top, 0, rows, width).within(raster.grid.shape))
