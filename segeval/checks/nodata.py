"""Doubts about ground that is left out as nodata.

It may have a class after all, under a tag or outside the polygons. And where it is a gap in a map,
leaving it out must never improve a score.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from segeval.arrays import Column
from segeval.checks.pair import Member, Pair, evenly, look_at
from segeval.doubts import Doubt, Reading
from segeval.formats.base import is_nodata
from segeval.inputs.plan import ScanPlan
from segeval.inputs.scene import Scene
from segeval.model.data import CountData
from segeval.model.legend import WHITES, code_for_name
from segeval.model.markers import PREDICTED_NODATA, labelled_pixels
from segeval.model.table import sum_by
from segeval.stats.crosstab import IGNORED, NODATA, OUTSIDE, Crosstab, Label
from segeval.text import percent, plural

_NOTABLE_SHARE = 0.01

_MOST_SCATTERED = 0.01
_LOOKS = 6
_FEWEST_TILES, _FEWEST_HOLES, _FEWEST_PIXELS = 64, 8, 10


def tag_doubts(pair: Pair) -> Iterator[Doubt]:
    """A nodata tag, or transparency, that hides a class."""
    for member in pair.members:
        if pair.crosstab.under(member.side, NODATA) and (tagged := _tagged_code(pair, member)):
            yield from filter(None, [_tag_doubt(pair, member, *tagged)])


def _tagged_code(pair: Pair, member: Member) -> tuple[int, str] | None:
    """The class that the nodata would be, and the start of a sentence on how it is marked."""
    layers = pair.layers(member)
    source, decoder, legend = layers[0].source, layers[0].decoder, pair.crosstab.legend
    if source.nodata is not None or layers[0].raster.burnt:
        return None
    for raster in (layer.raster for layer in layers):
        if raster.nodata is not None and not raster.transparent_colour:
            tag, how = raster.nodata, f"tags {raster.nodata:g} as nodata"
        elif raster.transparent_colour or (raster.alpha and not raster.grid.crs):
            tag, how = raster.nodata or 0, "has transparency, which reads as nodata"
        else:
            continue
        code = None if source.threshold is not None and tag else decoder.class_of_tag(tag)
        is_known = not legend.names or code in legend.names or decoder.binary
        if code is not None and code not in legend.ignore and is_known:
            return code, f"{member.side.file} {how}"
    return None


def _tag_doubt(pair: Pair, member: Member, code: int, start: str) -> Doubt | None:
    crosstab, is_placed = pair.crosstab, bool(pair.plan.scenes[0].image.grid.crs)
    side, other = member.side, crosstab.other(member.side)
    own, scored = crosstab.codes(side), crosstab.codes(other)
    others = _of_codes(crosstab.amounts(other))
    hidden = crosstab.under(side, NODATA)
    as_class = crosstab.with_labels_of(side, {NODATA: code}).reading(
        f"{code} is a class", side.flag("nodata", "none"), nodata_of=member.map
    )
    as_nodata = crosstab.reading("it really marks missing data", side.flag("nodata", code))
    is_mask = len(own) < 2 and len({1 if c in WHITES else c for c in (code, *own, *others)}) < 3
    is_all_merged = crosstab.is_binary and code == 0 and 0 not in others and list(own) != [1, 2]
    # Two masks may both tag their class. True nodata would lie in the same places on both.
    is_alone = pair.members[0].position == pair.members[1].position
    is_only_background = (
        code in (1, *WHITES)
        and {*own, *others} == {0}
        and NODATA in hidden
        and (0 in hidden or is_alone)
    )
    # A tile of land cover may well be all water beside its nodata.
    is_coded_as_one = {*own, *others} <= {0, 1, *WHITES} or not is_placed
    hides_a_class = is_mask and (code in others or (code == 0 and is_coded_as_one))
    if hides_a_class or is_all_merged or is_only_background:
        evidence = f"{start}. Without those pixels it has one class at most."
        return Doubt("suspect nodata", evidence, (as_class, as_nodata), is_certain=True)
    if is_mask and code in WHITES and 1 not in own and hidden.get(1, 0) > hidden.get(0, 0):
        evidence = f"{start}, but {other.file} mostly has its class there."
    elif code in WHITES and 1 in own:
        return None  # a mask of 0 and 1, beside one of 0 and white
    elif scored.get(code, 0) > _NOTABLE_SHARE * sum(scored.values()) or (
        # Where both sides merely fill the same ground with it, they never disagree both ways.
        others.get(code, 0) > _NOTABLE_SHARE * sum(others.values())
        and code in scored
        and any(label in others and label != code for label in hidden)
    ):
        share = percent(others[code] / sum(others.values()))
        evidence = f"{start}, but {other.file} has {code} as a class, on {share} of its pixels."
    else:
        return None
    return Doubt("suspect nodata", evidence, (as_class, as_nodata), crosstab.headline)


def background_doubt(
    plan: ScanPlan, labelled: Collection[int], crosstab: Crosstab | None = None
) -> Doubt | None:
    """Polygons that outline only some classes, so that a map's errors outside them would not count.

    Call it only if some ground lies outside the polygons, whose classes are `labelled`.
    """
    scene, rules = plan.scenes[0], plan.request.rules
    if not scene.reference.raster.burnt or rules.background is not None:
        return None
    legend, name, is_picture = rules.legend, scene.name, not scene.image.grid.crs
    outside = _of_codes(crosstab.under(crosstab.reference, NODATA)) if crosstab else {}
    commonest = max(outside, key=outside.__getitem__, default=0)
    code = code_for_name(legend.names, "background") or 0
    if is_picture and code in legend.ignore:
        return None
    if is_picture:
        evidence = f"{name} has polygons on only a part of an image that has no CRS."
    elif len({bool(c) if rules.options["binary"] else c for c in labelled}) == 1:
        evidence = f"The polygons of {name} have one class, so no error outside them would count."
    elif crosstab and (largest := _largest_class(crosstab)) not in (None, *labelled):
        evidence = (
            f"No polygon of {name} has the class {largest}, which is the largest in "
            f"{crosstab.predicted.file}."
        )
    else:
        return None
    is_plain = (code not in labelled or code == commonest) and code in (legend.classes or [code])
    if not (is_picture and is_plain) and commonest not in labelled:
        code = commonest
    outside_is = f"the ground outside the polygons is the class {code}", f"--background {code}"
    unlabelled = "that ground was not labelled", "--background none"
    if crosstab:
        filled = crosstab.with_labels({NODATA: code}, {})
        readings = filled.reading(*outside_is, background=code), crosstab.reading(*unlabelled)
        if any(note.kind == "items left out" for note in plan.notes):  # which it would score too
            readings = replace(readings[0], headline={}), readings[1]
    else:
        readings = Reading(*outside_is, options={"background": code}), Reading(*unlabelled)
    headline = crosstab.headline if crosstab else {}
    return Doubt("background", evidence, readings, headline, is_certain=is_picture and is_plain)


def _largest_class(crosstab: Crosstab) -> int | None:
    amounts = _of_codes(crosstab.amounts(crosstab.predicted))
    return max(amounts, key=amounts.__getitem__, default=None)


def _of_codes(amounts: Mapping[Label, float]) -> dict[int, float]:
    return {label: pixels for label, pixels in amounts.items() if isinstance(label, int)}


def gap_doubt(plan: ScanPlan, data: CountData, crosstabs: Iterable[Crosstab]) -> Doubt | None:
    """A solid gap is a clip or a cloud. Scattered gaps may be the pixels that were hard to map."""
    pixels = data.pixels
    if plan.request.rules.options["missing"] is not None or not (gap := pixels["predicted_nodata"]):
        return None
    if not data.has_area:
        readings = (
            Reading("those pixels are errors", "--missing wrong", options={"missing": "wrong"}),
            Reading("they should be left out", "--missing drop"),
        )
        evidence = "Some labelled pixels have no prediction, and the images have no CRS."
        return Doubt("gaps as errors", evidence, readings, is_certain=True)
    share = gap / labelled_pixels(pixels)
    if share <= _MOST_SCATTERED or not _are_scattered(plan, data, share):
        return None
    crosstab = max(crosstabs, key=lambda own: sum(own.under(own.predicted, NODATA).values()))
    as_errors = crosstab.with_labels({}, {NODATA: IGNORED, OUTSIDE: IGNORED})
    readings = (
        as_errors.reading("the map should have given them a class", "--missing wrong"),
        crosstab.reading("they could not be mapped, as under a cloud", "--missing drop"),
    )
    evidence = (
        f"{crosstab.predicted.file} has no data at {plural(gap, 'labelled pixel')} "
        f"({percent(share)}), which are scattered over the image. Leaving out hard pixels would "
        "raise its scores."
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
    return _look_scattered(reasons, share)


def _look_scattered(reasons: Sequence[Column], share: float) -> bool:
    """Whether a gap of this share is scattered, from why pixels are left out in some windows."""
    gaps = ((own == PREDICTED_NODATA, own < 0) for own in reasons)
    shares = [_scattered_share(is_gap, is_unscored) for is_gap, is_unscored in gaps if is_gap.any()]
    scattered = float(np.mean(shares)) if shares else 0.0
    return scattered > 0.5 or scattered * share > 2 * _MOST_SCATTERED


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


def reference_tag_doubt(
    plan: ScanPlan, scored: Collection[int], present: Collection[int]
) -> Doubt | None:
    """Beside scores for the classes `scored`, a tag that hides a class of the reference."""
    layer = plan.scenes[0].reference
    tag = layer.raster.nodata
    if tag is None or layer.source.nodata is not None or layer.raster.burnt:
        return None
    code = layer.decoder.class_of_tag(tag)
    readings = (
        Reading(f"{code} is a class", "--reference-nodata none", options={"nodata_of": None}),
        Reading("it really marks missing data", f"--reference-nodata {tag:g}"),
    )
    start = f"{layer.raster.name} tags {tag:g} as nodata"
    is_mask = len(present) < 2 and {code, *present} <= {0, 1, *WHITES} and 0 in (code, *present)
    if is_mask and len(scored) < 3 and (code == 0 or plan.request.needs_gdal):
        evidence = f"{start}. Without those pixels it has one class at most."
        return Doubt("suspect nodata", evidence, readings, is_certain=True)
    if code in scored:
        return Doubt(
            "suspect nodata", f"{start}, but there are scores for the class {code}.", readings
        )
    return None


def score_gap_doubt(plan: ScanPlan, pixels: Mapping[str, int]) -> Doubt | None:
    """A pixel with no scores has no rank, so it cannot be an error, even in a picture."""
    gap, layer = pixels["predicted_nodata"], plan.scenes[0].predicted[0]
    if plan.request.rules.options["missing"] or gap <= _MOST_SCATTERED * labelled_pixels(pixels):
        return None
    share, tag = gap / labelled_pixels(pixels), layer.raster.nodata
    unseen = Reading("they could not be mapped, as under a cloud", "--missing drop")
    evidence = (
        f"{layer.raster.name} has no scores at {plural(gap, 'labelled pixel')} ({percent(share)})"
    )
    looks = [
        _reasons_beside_scores(plan.scenes[number]) for number in evenly(len(plan.scenes), _LOOKS)
    ]
    may_be_a_score = tag in (0, 1, 255) and layer.source.nodata is None
    if not ((may_be_a_score and tag == 0) or _look_scattered(looks, share)):
        return None
    if may_be_a_score:
        readings = Reading(f"{tag:g} is a score", "--predicted-nodata none"), unseen
        return Doubt("suspect nodata", f"{evidence}, as it tags {tag:g} as nodata.", readings)
    return Doubt(
        "scattered gaps",
        f"{evidence}, which are scattered over the image. Leaving out hard pixels would raise its "
        "scores.",
        (unseen,),
    )


def _reasons_beside_scores(scene: Scene) -> Column:
    with look_at(scene) as window:
        (values, nodata, hidden), _ = window.values(scene.predicted[0])
        reasons = window.reference.look_up(np.minimum(window.reference.book.labels, 0))
    tagged = is_nodata(values, nodata).reshape(-1, *reasons.shape).all(axis=0)
    is_gap = tagged if hidden is None else tagged | hidden
    return np.where(is_gap & (reasons == 0), PREDICTED_NODATA, reasons)
