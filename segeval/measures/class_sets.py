"""What measures of whole classes share: the sets that are scored, and which pixels lie in each.

A set is a class or a union of classes. The rows of a union have its position as their key `union`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.inputs.decoder import Codebook
from segeval.kernels.counting import JointCounts
from segeval.measures.confusion import Confusion
from segeval.measures.rows import WindowCodebooks
from segeval.model.markers import NO_UNION, UNCLASSIFIED, first_reason, missing_index
from segeval.scan.scene_window import SceneWindow

Unions = tuple[tuple[int, ...], ...]


class ScoredPairs(NamedTuple):
    """One map's counts of a window's scored pixels, by their indices in the two codebooks."""

    books: WindowCodebooks
    joint: JointCounts
    has_unscored: bool

    @property
    def classes(self) -> tuple[int, ...]:
        """Those that either side has."""
        sides = (self.books.reference, 0), (self.books.predicted, -1)
        occurring = ((book, np.unique(self.joint.indices[at]).tolist()) for book, at in sides)
        return tuple(sorted({c for book, own in occurring for i in own for c in book.members[i]}))

    def sides_with(self, wanted: "ClassSet") -> int:
        """On how many of the two sides the set has a pixel."""
        sides = (self.books.reference, 0), (self.books.predicted, -1)
        return sum(bool(wanted.holds(book)[self.joint.indices[at]].any()) for book, at in sides)


def scored_pairs(window: SceneWindow, tile: int | None) -> Iterator[ScoredPairs]:
    """For each map. They come from the count of the confusion, so no pixel is visited again."""
    for books, (cell, indices, pixels) in Confusion(tile).counts(window).by_map:
        missing = (
            indices[-2] if books.shared else missing_index(books.predicted.labels)[indices[-1]]
        )
        kept = first_reason(books.reference.labels[indices[0]], missing) == 0
        joint = JointCounts(cell[kept], [own[kept] for own in indices], pixels[kept])
        yield ScoredPairs(books, joint, not kept.all())


class ClassSet(NamedTuple):
    """Its codes, and the keys of its rows."""

    codes: frozenset[int]
    label: int = UNCLASSIFIED
    union: int = NO_UNION

    def holds(self, book: Codebook) -> Column:
        """For each index of the codebook, whether its pixels lie in the set."""
        found = np.zeros(len(book), bool)
        for code in self.codes:
            found[book.indices.get(code, [])] = True
        return found


def class_sets(classes: Sequence[int], unions: Unions) -> list[ClassSet]:
    sets = [ClassSet(frozenset([code]), label) for label, code in enumerate(classes)]
    return sets + [ClassSet(frozenset(own), union=number) for number, own in enumerate(unions)]
