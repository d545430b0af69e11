"""The confusion of classes at a coarser grain: between the majorities of blocks of pixels."""

from functools import lru_cache

import numpy as np

from segeval.arrays import Column
from segeval.formats.base import Mask
from segeval.inputs.decoder import Codebook
from segeval.inputs.scene import Layer
from segeval.kernels.counting import look_up
from segeval.kernels.resampling import Ballots, vote_in_blocks
from segeval.measures.confusion import Confusion, Labels
from segeval.model.markers import MARKERS, UNCLASSIFIED
from segeval.model.table import translation, used
from segeval.scan.labels import LabelWindow
from segeval.scan.scene_window import SceneWindow


class CoarseConfusion(Confusion):
    """Each layer votes in blocks of `grain` × `grain`, among the pixels that are scored in all."""

    @property
    def multiple(self) -> int:
        return self.grain

    def labels(self, window: SceneWindow) -> Labels:
        def majority(fine: LabelWindow) -> LabelWindow:
            ballots, book = window.shared(_ballots, fine.layer)
            return LabelWindow(fine.layer, vote_in_blocks(ballots, self.grain), book)

        reference, predicted, zones = super().labels(window)
        return Labels(majority(reference), [*map(majority, predicted)], zones and majority(zones))


@lru_cache(maxsize=64)  # windows with one codebook are decoded together
def _codebook(classes: tuple[int, ...]) -> Codebook:
    """What each ballot stands for."""
    return Codebook(classes, np.array([*range(-MARKERS, len(classes)), UNCLASSIFIED], np.int32))


def _ballots(window: SceneWindow, layer: Layer) -> tuple[Ballots, Codebook]:
    """Only the classes that occur are numbered, so that most windows need a byte for a pixel."""
    labels = window.labels(layer)
    classes = used(labels.book.classes, labels.book.labels[labels.occurs])
    votes, last = translation(labels.book.classes, classes)[labels.book.labels], len(classes)
    votes = np.where(votes == UNCLASSIFIED, last, votes.astype(np.int64))  # it loses a tie
    if layer.decoder.role == "zones":  # being in no zone is a vote like any other
        votes = np.where(votes < 0, last, votes)
    ballots = Ballots.blank(labels.index.shape, np.min_scalar_type(last + MARKERS))
    look_up((votes + MARKERS).astype(ballots.padded.dtype), labels.index, ballots.pixels)
    if left_out := window.shared(_left_out):
        np.copyto(ballots.pixels, left_out[0], where=left_out[1])
    return ballots, _codebook(classes)


def _left_out(window: SceneWindow) -> tuple[Column, Mask] | None:
    """Each pixel's reason as a ballot, and where there is one, unless all are scored."""
    layers = window.reference, *window.predicted
    if all(each.book.labels[each.occurs].min() >= UNCLASSIFIED for each in layers):
        return None
    return (window.reasons + MARKERS).view(np.uint8), window.reasons < 0
