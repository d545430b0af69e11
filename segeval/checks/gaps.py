"""Doubts about labelled ground where a map has no data. A gap must never improve a score."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from segeval.checks.pair import Pair, evenly, look_at
from segeval.doubts import Doubt, Reading
from segeval.inputs.plan import ScanPlan
from segeval.model.data import CountData
from segeval.model.markers import PREDICTED_NODATA, labelled_pixels
from segeval.model.table import Column, sum_by
from segeval.stats.crosstab import IGNORED, NODATA, OUTSIDE, Crosstab
from segeval.text import percent, plural

MOST_SCATTERED = 0.01
_LOOKS = 6
_FEWEST_TILES, _FEWEST_HOLES, _FEWEST_PIXELS = 64, 8, 10


def gap_doubt(plan: ScanPlan, data: CountData, crosstabs: Iterable[Crosstab]) -> Doubt | None:
    """A solid gap is a clip or a cloud. Scattered gaps may be the pixels that were hard to map."""
    pixels = data.pixels
    if plan.request.rules.missing is not None or not (gap := pixels["predicted_nodata"]):
        return None
    if not data.has_area:
        readings = (
            Reading("they count as errors", "--missing wrong", options={"missing": "wrong"}),
            Reading("they should be left out", "--missing drop"),
        )
        evidence = "Some labelled pixels have no prediction, in an image with no CRS."
        return Doubt("gaps as errors", evidence, readings, is_certain=True)
    share = gap / labelled_pixels(pixels)
    if share <= MOST_SCATTERED or not _are_scattered(plan, data, share):
        return None
    crosstab = max(crosstabs, key=lambda own: sum(own.under(own.predicted, NODATA).values()))
    as_errors = crosstab.with_labels({}, {NODATA: IGNORED, OUTSIDE: IGNORED})
    readings = (
        as_errors.reading("the map should have classed them", "--missing wrong"),
        crosstab.reading("they could not be seen", "--missing drop"),
    )
    evidence = (
        f"{crosstab.predicted.file} has no data at {plural(gap, 'labelled pixel')} "
        f"({percent(share)}), which are scattered among the others."
    )
    return Doubt("scattered gaps", evidence, readings, crosstab.headline)


def gaps_by_class(pairs: Sequence[Pair]) -> list[list[int]]:
    """Each reference class that some map leaves out in part, and at most how many of its pixels."""
    gaps: Counter[int] = Counter()
    for crosstab in (pair.crosstab for pair in pairs):
        for label in (NODATA, OUTSIDE):
            for code, pixels in crosstab.under(crosstab.predicted, label).items():
                if isinstance(code, int):
                    gaps[int(code != 0) if crosstab.is_binary else code] += int(pixels)
    return [list(item) for item in sorted(gaps.items())]


def _are_scattered(plan: ScanPlan, data: CountData, share: float) -> bool:
    rows, layout = data.rows(), data.layout
    units = layout.units("tile" if layout.tile else "image")
    unit, is_gap = units.of(rows), rows["reference"] == PREDICTED_NODATA
    gaps, scored = (
        sum_by(unit, rows["count"] * wanted, len(units))
        for wanted in (is_gap, rows["reference"] >= 0)
    )
    # Most of a solid gap lies in tiles that are mostly gap, and most other tiles have none.
    is_dotted = (gaps > 0) & (gaps < scored)
    tiles = np.count_nonzero(scored)
    if (
        tiles >= _FEWEST_TILES
        and is_dotted.sum() > tiles / 2
        and gaps[is_dotted].sum() > gaps.sum() / 2
    ):
        return True
    rows = rows.where(is_gap)
    ends = np.cumsum(rows["count"])
    places = set()
    for row in np.searchsorted(ends, evenly(int(ends[-1]), _LOOKS), side="right"):
        scene = int(layout.raster_of[rows["image"][row]])
        is_large = max(plan.shapes[scene]) > 1024 and layout.tile
        middle = (int((rows[axis][row] + 0.5) * (layout.tile or 0)) for axis in ("row", "col"))
        places.add((scene, tuple(middle) if is_large else None))
    reasons = []
    for scene, centre in places:
        with look_at(plan.scenes[scene], centre) as window:
            reasons.append(window.reasons)
    return look_scattered(reasons, share)


def look_scattered(reasons: Sequence[Column], share: float) -> bool:
    """Whether a gap of this share is scattered, from why pixels are left out in some windows."""
    gaps = ((own == PREDICTED_NODATA, own < 0) for own in reasons)
    shares = [_scattered_share(is_gap, is_unscored) for is_gap, is_unscored in gaps if is_gap.any()]
    scattered = float(np.mean(shares)) if shares else 0.0
    return scattered > 0.5 or scattered * share > 2 * MOST_SCATTERED


def _scattered_share(is_gap: Column, is_unscored: Column) -> float:
    """The share of the gap that is thin, or that is in one of many holes."""
    from scipy import ndimage

    side = int(np.clip(min(is_gap.shape) // 16, 3, 64))
    beyond = np.pad(is_unscored, side, constant_values=True)  # a sliver along the frame is a clip
    is_solid = ndimage.grey_opening(beyond.view(np.uint8), size=side | 1).view(bool)
    pieces, _ = ndimage.label(beyond)
    inside = (slice(side, -side),) * 2
    is_scattered, in_hole = is_gap & ~is_solid[inside], is_gap & (pieces != pieces[0, 0])[inside]
    if len(np.unique(pieces[inside][in_hole])) >= _FEWEST_HOLES:
        is_scattered |= in_hole
    found = int(is_scattered.sum())
    return found / int(is_gap.sum()) if found >= _FEWEST_PIXELS else 0.0
