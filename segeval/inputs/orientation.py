"""Whether an Orientation tag was heeded by whatever made the other side.

Viewers and labelling tools turn a picture as its tag says. Many training programs do not, and
their masks then lie as the pixels are stored.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

import numpy as np

from segeval.doubts import Doubt, Reading, settle
from segeval.formats.as_shown import TurnedRaster
from segeval.formats.base import Raster
from segeval.geo.grid import Window
from segeval.inputs.spec import SCORED_ROLES, Rules
from segeval.model.table import Column
from segeval.notes import Note

if TYPE_CHECKING:
    from segeval.inputs.images import SourceImages

_MOST_PAIRS, _MOST_PIXELS, _SAMPLE = 4, 2**25, 2**16
_CLEARLY_MORE = 0.2  # of the reference's entropy


def with_orientation_checked(
    opened: Sequence[SourceImages], rules: Rules, notes: list[Note]
) -> list[SourceImages]:
    """Stop if the sides fit better as they are stored. With `as_is` they are then scored so."""
    if not any(isinstance(r, TurnedRaster) for images in opened for r in images.rasters):
        return list(opened)
    lead, *maps = (images for images in opened if images.role in SCORED_ROLES)
    pairs = [
        (ours, theirs)
        for images in maps
        for ours, theirs in zip(lead.rasters, images.rasters, strict=False)
        if _orientation(ours) != _orientation(theirs)
    ]
    turned = tuple(r.name for pair in pairs for r in pair if isinstance(r, TurnedRaster))
    for pair in pairs[:_MOST_PAIRS]:
        if _fit_better_as_stored(*pair):
            tagged, other = sorted(pair, key=_orientation, reverse=True)
            evidence = (
                f"{tagged.name} has an Orientation tag that turns it, but it fits {other.name} "
                "better as its pixels are stored."
            )
            reading = Reading("the tag is right", "the other side turned likewise")
            notes += settle([Doubt("orientation", evidence, (reading,))], as_is=rules.as_is).notes
            return [images.mapped(lambda raster: [_stored(raster)]) for images in opened]
    if turned:
        notes.append(Note("orientation", "is turned as its Orientation tag says.", files=turned))
    return list(opened)


def _orientation(raster: Raster) -> int:
    return raster.orientation if isinstance(raster, TurnedRaster) else 1


def _stored(raster: Raster) -> Raster:
    return raster.stored if isinstance(raster, TurnedRaster) else raster


def _fit_better_as_stored(ours: Raster, theirs: Raster) -> bool:
    if _stored(ours).grid.shape != _stored(theirs).grid.shape:
        return False
    if ours.grid.shape != theirs.grid.shape:
        return True
    if ours.grid.size > _MOST_PIXELS:
        return False
    return _explained(_stored(ours), _stored(theirs)) > _explained(ours, theirs) + _CLEARLY_MORE


def _explained(ours: Raster, theirs: Raster) -> float:
    """The share of our entropy that their values explain, whatever the codes on either side."""
    first, second = _levels(ours), _levels(theirs)
    own = _entropy(first)
    return (own + _entropy(second) - _entropy(first * _SAMPLE + second)) / own if own else 0.0


def _levels(raster: Raster) -> Column:
    """A small number for each of some pixels, which is equal where their values are alike."""
    with closing(raster.open()) as reader:
        bands = reader.read(Window(0, 0, *raster.grid.shape)).bands
    values = bands.reshape(len(bands), -1)[:, :: 1 + raster.grid.size // _SAMPLE]
    distinct, ranks = np.unique(values, axis=1, return_inverse=True)
    return np.asarray(ranks.ravel() * min(distinct.shape[1], 32) // distinct.shape[1])


def _entropy(levels: Column) -> float:
    shares = np.unique(levels, return_counts=True)[1] / len(levels)
    return float(-(shares * np.log(shares)).sum())
