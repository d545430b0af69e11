"""Doubts that ground which is left out as nodata has a class after all."""

from collections.abc import Collection, Iterator, Mapping

from segeval.checks.pair import Member, Pair
from segeval.doubts import Doubt, Reading
from segeval.inputs.plan import ScanPlan
from segeval.model.binary_sums import WHITES
from segeval.model.legend import code_for_name
from segeval.stats.crosstab import NODATA, Crosstab, Label
from segeval.text import percent

_NOTABLE_SHARE = 0.01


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
    as_nodata = crosstab.reading("it is nodata", side.flag("nodata", code))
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
        evidence = f"{start}, and that leaves it one class at most."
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
        evidence = f"{name} labels part of an image that has no CRS."
    elif len({bool(c) if rules.binary else c for c in labelled}) == 1:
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
    unlabelled = "it was not labelled", "--background none"
    if crosstab:
        filled = crosstab.with_labels({NODATA: code}, {})
        readings = filled.reading(*outside_is, background=code), crosstab.reading(*unlabelled)
    else:
        readings = Reading(*outside_is, options={"background": code}), Reading(*unlabelled)
    headline = crosstab.headline if crosstab else {}
    return Doubt("background", evidence, readings, headline, is_certain=is_picture and is_plain)


def _largest_class(crosstab: Crosstab) -> int | None:
    amounts = _of_codes(crosstab.amounts(crosstab.predicted))
    return max(amounts, key=amounts.__getitem__, default=None)


def _of_codes(amounts: Mapping[Label, float]) -> dict[int, float]:
    return {label: pixels for label, pixels in amounts.items() if isinstance(label, int)}
