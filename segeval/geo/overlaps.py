"""Where polygons of different codes share ground."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segeval.geo.crs import Floats
from segeval.geo.shapes import shapely

_LARGEST_SLIVER = 1e-4  # of a polygon's area. Digitising leaves such overlaps between neighbours.
_LARGER = 1.1  # Below this ratio of areas, two polygons may be one outline that was drawn twice.


@dataclass(frozen=True)
class Overlaps:
    """The pairs of polygons that share more than a sliver, and differ in their codes.

    Attributes:
        codes: The code of each polygon.
        areas: The area of each polygon.
        earlier: For each pair, the position of the polygon that comes first in the file.
        later: That of the other.
        shared: The area that the two share.
    """

    codes: NDArray[np.int64]
    areas: Floats
    earlier: NDArray[np.intp]
    later: NDArray[np.intp]
    shared: Floats

    @classmethod
    def of(cls, polygons: NDArray[Any], codes: NDArray[np.int64]) -> Overlaps:
        geos = shapely()
        shapes = geos.make_valid(polygons)
        areas = geos.area(shapes)
        pairs = geos.STRtree(shapes).query(shapes, predicate="intersects")
        pairs = pairs[:, (pairs[0] < pairs[1]) & (codes[pairs[0]] != codes[pairs[1]])]
        shared = geos.area(geos.intersection(*shapes[pairs]))
        is_real = shared > _LARGEST_SLIVER * areas[pairs].min(axis=0)
        earlier, later = pairs[:, is_real]
        return cls(codes, areas, earlier, later, shared[is_real])

    def among(self, polygons: NDArray[Any], unscored: Sequence[int]) -> Overlaps:
        """Those of these polygons. One with an `unscored` code is meant to hide what it covers."""
        is_kept = np.isin(np.arange(len(self.codes)), polygons)
        chosen = is_kept[self.earlier] & is_kept[self.later]
        chosen &= ~np.isin(self.codes[self.later], unscored)
        pairs = self.earlier[chosen], self.later[chosen], self.shared[chosen]
        return Overlaps(self.codes, np.where(is_kept, self.areas, 0), *pairs)

    def by_codes(self) -> dict[tuple[int, int], float]:
        """What each pair of codes shares, as a part of the code that has less ground."""
        pairs = np.array([self.earlier, self.later])
        shares = self.shared / self._areas_of_codes()[pairs].min(axis=0)
        found: dict[tuple[int, int], float] = defaultdict(float)
        for (one, other), share in zip(np.sort(self.codes[pairs].T).tolist(), shares, strict=True):
            found[one, other] += share
        return dict(found)

    @property
    def is_buried(self) -> NDArray[np.bool_]:
        """For each pair, whether the earlier polygon lies mostly within a larger one."""
        own, other = self.areas[self.earlier], self.areas[self.later]
        return np.asarray((self.shared > own / 2) & (other > _LARGER * own))

    def order_that_buries_none(self) -> NDArray[np.intp]:
        """The file's order, with each buried polygon moved to just after what covered it."""
        places = np.arange(len(self.codes))
        np.maximum.at(places, self.earlier[self.is_buried], self.later[self.is_buried])
        return np.lexsort((-self.areas, places))

    def lost_to_order(self) -> dict[int, float]:
        """The part of each code's ground that a later polygon takes, for no reason but its order.

        A smaller polygon is drawn over a larger one on purpose, so those are not counted.
        """
        own, other = self.areas[self.earlier], self.areas[self.later]
        is_arbitrary = ~self.is_buried & (own <= _LARGER * other)
        losers = self.earlier[is_arbitrary]
        shares = self.shared[is_arbitrary] / self._areas_of_codes()[losers]
        codes, of_code = np.unique(self.codes[losers], return_inverse=True)
        return dict(zip(codes.tolist(), np.bincount(of_code, shares).tolist(), strict=True))

    def _areas_of_codes(self) -> Floats:
        """For each polygon, the area of all that have its code."""
        _, of_code = np.unique(self.codes, return_inverse=True)
        return np.asarray(np.bincount(of_code, self.areas)[of_code], float)
