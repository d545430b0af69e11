"""Whether a picture's Orientation tag holds for the other side too.

Viewers and labelling tools turn a picture as its Orientation tag says. Many training programs
do not, and their masks then lie as the pixels are stored.
"""

from collections.abc import Sequence

import numpy as np

from segeval.arrays import Column
from segeval.doubts import Doubt, Reading
from segeval.formats.as_shown import TurnedRaster
from segeval.formats.base import Raster
from segeval.inputs.scene import SourceImages
from segeval.inputs.spec import SCORED_ROLES, Rules
from segeval.notes import Note

_MOST_PAIRS, _MOST_PIXELS, _SAMPLE = 4, 2**25, 2**16
_CLEARLY_MORE = 0.2  # of the reference's entropy


def with_orientation_checked(
    opened: Sequence[SourceImages], rules: Rules, notes: list[Note]
) -> list[SourceImages]:
    """Stop if the sides fit better as they are stored. With `as_is` they are then scored so."""
    in_files = (raster for images in opened if images.files for raster in images.rasters)
    if not any(isinstance(raster, TurnedRaster) for raster in in_files):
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
                f"{tagged.name} has an Orientation tag that tells viewers to turn or flip it, but "
                f"it fits {other.name} better as its pixels are stored, without that turn."
            )
            reading = Reading("the tag is right", "the other mask turned in the same way")
            notes += rules.settled([Doubt("orientation", evidence, (reading,))])
            return [images.mapped(lambda raster: [_stored(raster)]) for images in opened]
    if turned:
        notes.append(
            Note(
                "orientation",
                "is turned or flipped as its Orientation tag says, as an image viewer would show "
                "it.",
                files=turned,
            )
        )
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
    bands = raster.read_once().bands
    values = bands.reshape(len(bands), -1)[:, :: 1 + raster.grid.size // _SAMPLE]
    distinct, ranks = np.unique(values, axis=1, return_inverse=True)
    return np.asarray(ranks.ravel() * min(distinct.shape[1], 32) // distinct.shape[1])


def _entropy(levels: Column) -> float:
    shares = np.unique(levels, return_counts=True)[1] / len(levels)
    return float(-(shares * np.log(shares)).sum())
