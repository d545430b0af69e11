"""Whether a band's scale and offset apply. A raster keeps its `scales` only if they do."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segeval.formats.base import Raster, is_nodata
from segeval.inputs.bands import read_strips
from segeval.inputs.decoder import Decoder
from segeval.notes import Note


def scale_for_classes(
    rasters: Sequence[Raster], decoder: Decoder, notes: list[Note]
) -> list[Raster]:
    """Scale the values for a threshold or an arg-max. Class codes are taken as they are stored."""
    scaled = [raster for raster in rasters if not _scales_in_use(raster) <= {(1, 0)}]
    kept: Sequence[Raster] = ()
    if decoder.band_mode == "argmax":
        kept = [r for r in scaled if len(scales := _scales_in_use(r)) > 1 or min(scales)[0] <= 0]
    elif scaled:
        (scale, offset), flag = min(_scales_in_use(scaled[0])), f"--{decoder.role}-threshold"
        if decoder.threshold is None:
            text = ", but its classes are its stored values."
        elif _is_in_stored_units(decoder.threshold, scaled):
            text = f". No scaled value is near {flag}, so that applies to the stored values."
        else:
            kept, text = scaled, f", and {flag} applies to the scaled values."
        start = f"has the scale {scale:g} and the offset {offset:g}"
        notes.append(Note("scale", start + text, files=tuple(raster.name for raster in scaled)))
    keeps_scales = set(kept)
    return [replace(r, scales=()) if r.scales and r not in keeps_scales else r for r in rasters]


def _is_in_stored_units(threshold: float, rasters: Sequence[Raster]) -> bool:
    """Whether some stored integers reach it, while all scaled values lie on one side of it."""
    if abs(threshold) < 1 or any(raster.dtype.kind == "f" for raster in rasters):
        return False
    stored_sides, scaled_sides = set[bool](), set[bool]()
    for raster in rasters:
        for pixels in read_strips(raster):
            for band, values in zip(raster.bands, pixels.bands, strict=True):
                values = values[~is_nodata(values, raster.nodata)]
                if values.size:
                    scale, offset = raster.scales[band - 1]
                    ends = np.array([values.min(), values.max()])
                    stored_sides.update(ends >= threshold)
                    scaled_sides.update(ends * scale + offset >= threshold * (1 - 1e-7))
            if len(scaled_sides) == 2:
                return False
    return True in stored_sides and stored_sides != scaled_sides


def scale_for_scores(rasters: Sequence[Raster], notes: list[Note]) -> list[Raster]:
    """Keep integers as they are stored, and so exact, if that ranks them all as scaling would."""
    scales = set().union(*map(_scales_in_use, rasters))
    if scales <= {(1, 0)}:
        return [replace(raster, scales=()) if raster.scales else raster for raster in rasters]
    scale, offset = min(scales)
    if len(scales) > 1 or scale < 0 or any(raster.dtype.kind == "f" for raster in rasters):
        unscaled = ((1.0, 0.0),) * max(max(raster.bands) for raster in rasters)
        return [replace(raster, scales=raster.scales or unscaled) for raster in rasters]
    text = f"has the scale {scale:g} and the offset {offset:g}. Thresholds are given as stored."
    notes.append(Note("stored scores", text, files=tuple(raster.name for raster in rasters)))
    return [replace(raster, scales=()) for raster in rasters]


def _scales_in_use(raster: Raster) -> set[tuple[float, float]]:
    return {raster.scales[band - 1] for band in raster.bands} if raster.scales else {(1, 0)}
