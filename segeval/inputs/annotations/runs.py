"""Doubts that a table's runs go the way that they are read, through lines of the right length."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from segeval.arrays import Column
from segeval.doubts import Doubt, Reading
from segeval.formats.annotations.run_tables import RunShapes
from segeval.formats.base import Raster
from segeval.formats.drawn import DrawnRaster
from segeval.inputs.scene import SourceImages
from segeval.inputs.spec import Rules

_LOOKS, _MOST_PIXELS_LOOKED_AT, _FEWEST_RUNS, _SHORTEST_LINE = 8, 2**24, 6, 16
_ORDERS = (
    Reading("the runs go along the rows", "--run-order rows"),
    Reading("the runs go down the columns", "--run-order columns"),
)


def run_doubts(scored: Sequence[SourceImages], rules: Rules) -> Iterator[Doubt]:
    """The wrong order or size gives stripes. In a square image, it turns the mask over."""
    others = [images for images in scored if _runs_of(images.rasters[0]) is None]
    for images in scored:
        every = enumerate(map(_runs_of, images.rasters))
        with_runs = [(n, own) for n, own in every if own and own.image.annotations]
        looked_at = with_runs[:: -(-len(with_runs) // _LOOKS) or 1]
        pairs = [(images.rasters[n], others[0].rasters[n]) for n, _ in looked_at if others]
        start = f"The run-length masks of {images.label}"
        if rules.options["run_order"] is None and pairs:
            fit, turned = (_overlap(pairs, by_columns=own) for own in (True, False))
            if turned > max(1.5 * fit, fit + 0.15):
                seen = f"fit {others[0].label} better along the rows (IoU {turned:.2f})"
                yield Doubt(
                    "order of runs", f"{start} {seen} than down the columns ({fit:.2f}).", _ORDERS
                )
                continue
        lengths = [
            (images.rasters[n], _line_length(own, images.rasters[n])) for n, own in looked_at
        ]
        if 2 * len(odd := [own for own in lengths if own[1]]) > len(lengths):
            raster, length = odd[0]
            evidence = (
                f"{start} give stripes in an image of {raster.grid.describe_size()}, but would "
                f"give compact shapes if its rows or columns were about {length:,} pixels long."
            )
            other_size = Reading("the images have another size", "--image-size HxW")
            other_order = _ORDERS[rules.options["run_order"] == "rows"]
            yield Doubt("stripes", evidence, (other_order, other_size))


def _runs_of(raster: Raster) -> RunShapes | None:
    shapes = raster.shapes if isinstance(raster, DrawnRaster) else None
    return shapes if isinstance(shapes, RunShapes) else None


def _line_length(shapes: RunShapes, raster: Raster) -> int | None:
    """The length of line at which the runs give a compact shape, if the image's gives none."""
    runs = max((own.shape for own in shapes.image.annotations), key=len)
    if len(runs) < _FEWEST_RUNS:
        return None
    stated, other = raster.grid.shape[:: 1 if shapes.by_columns else -1]
    if _drift(runs, stated) > 2 * _drift(runs, other) + 2:
        return other
    usual = max(int(np.median(np.diff(runs[:, 0]))), 1)
    if _adjoining(runs, stated) < 0.4:
        return usual if _adjoining(runs, usual) > 0.75 else None
    # Lines of twice the length hold two copies of a shape, which match more closely than lines do.
    part, rest = divmod(stated, max(round(stated / usual), 1))
    is_part = not rest and _SHORTEST_LINE <= part < stated and _adjoining(runs, part) > 0.75
    return part if is_part and _drift(runs, part) <= _drift(runs, stated) else None


def _in_next_line(runs: Column, length: int) -> Column:
    """For each run, the first that reaches its start in the next line, moved back by a line."""
    following = np.searchsorted(runs[:, 1], runs[:, 0] + length)
    return np.take(runs - length, following, axis=0, mode="clip")


def _adjoining(runs: Column, length: int) -> float:
    """The share of the runs that lie beside one in the next line."""
    beside = _in_next_line(runs, length)
    return float(np.mean((beside[:, 0] <= runs[:, 1]) & (beside[:, 1] >= runs[:, 0])))


def _drift(runs: Column, length: int) -> float:
    """How far the ends of a run usually move from one line to the next."""
    return float(np.median(np.abs(_in_next_line(runs, length) - runs).sum(axis=1)))


def _overlap(pairs: Sequence[tuple[Raster, Raster]], *, by_columns: bool) -> float:
    """The IoU of the foregrounds, with the first of each pair read in this order."""
    both = either = 0
    for ours, theirs in pairs:
        is_comparable = theirs.grid.shape == ours.grid.shape and len(theirs.bands) == 1
        if is_comparable and ours.grid.size <= _MOST_PIXELS_LOOKED_AT and (runs := _runs_of(ours)):
            masks = (
                _marked(ours.like(shapes=replace(runs, by_columns=by_columns))),
                _marked(theirs),
            )
            both, either = both + np.logical_and(*masks).sum(), either + np.logical_or(*masks).sum()
    return both / max(either, 1)


def _marked(raster: Raster) -> Column:
    """Where it has anything but the background. Scores count from half of their highest."""
    if raster.is_drawn:
        raster = raster.like(has_sets=False, keeps_objects=False, background=0)
    values = raster.read_once().bands[0]
    has_scores = values.dtype.kind == "f" and (values % 1).any()
    return np.asarray(values > (np.nanmax(values) / 2 if has_scores else 0))
