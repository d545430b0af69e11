"""Doubts about a reference and the scores that were counted against it."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from segeval.checks.gaps import MOST_SCATTERED, look_scattered
from segeval.checks.nodata import background_doubt
from segeval.checks.pair import evenly, look_at
from segeval.checks.palettes import grey_palette_doubts
from segeval.doubts import Doubt, Reading
from segeval.formats.base import is_nodata
from segeval.inputs.plan import ScanPlan
from segeval.inputs.scene import Scene
from segeval.model.binary_sums import WHITES
from segeval.model.markers import PREDICTED_NODATA, labelled_pixels
from segeval.model.table import Column
from segeval.stats.code_doubts import possible_voids
from segeval.text import listing, percent, plural

_LOOKS = 6


def doubts_about_scores(
    plan: ScanPlan, pixels: Mapping[str, int], scored: Collection[int], present: Collection[int]
) -> Iterator[Doubt]:
    """`scored` are the classes that have scores, and `present` those of the reference."""
    yield from grey_palette_doubts(plan)
    if pixels["reference_nodata"]:
        of_nodata = background_doubt(plan, present), reference_tag_doubt(plan, scored, present)
        yield from filter(None, of_nodata)
    whites = plan.legend.ignore.intersection(WHITES)
    if whites and pixels["ignored"] and set(present) == {0} and plan.request.needs_gdal:
        evidence = f"Ignoring {min(whites)} leaves only the code 0 in {plan.scenes[0].name}."
        yield Doubt("ignored foreground", evidence, (Reading("it is the class", "no --ignore"),))
    for void in possible_voids(present):
        if void not in scored and not plan.legend.names:
            others = listing(sorted(set(present) - {void}))
            evidence = f"{plan.scenes[0].name} has the code {void} beside {others}, and no scores."
            reading = Reading("it marks unlabelled pixels", f"--ignore={void}")
            yield Doubt("void as a class", evidence, (reading,))
    yield from filter(None, [score_gap_doubt(plan, pixels)])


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
        Reading("it is nodata", f"--reference-nodata {tag:g}"),
    )
    start = f"{layer.raster.name} tags {tag:g} as nodata"
    is_mask = len(present) < 2 and {code, *present} <= {0, 1, *WHITES} and 0 in (code, *present)
    if is_mask and len(scored) < 3 and (code == 0 or plan.request.needs_gdal):
        evidence = f"{start}, and that leaves it one class at most."
        return Doubt("suspect nodata", evidence, readings, is_certain=True)
    if code in scored:
        return Doubt("suspect nodata", f"{start}, but it has scores.", readings)
    return None


def score_gap_doubt(plan: ScanPlan, pixels: Mapping[str, int]) -> Doubt | None:
    """A pixel with no scores has no rank, so it cannot be an error, even in a picture."""
    gap, layer = pixels["predicted_nodata"], plan.scenes[0].predicted[0]
    if plan.request.rules.missing or gap <= MOST_SCATTERED * labelled_pixels(pixels):
        return None
    share, tag = gap / labelled_pixels(pixels), layer.raster.nodata
    unseen = Reading("they could not be seen", "--missing drop")
    evidence = (
        f"{layer.raster.name} has no scores at {plural(gap, 'labelled pixel')} ({percent(share)})"
    )
    looks = [_reasons(plan.scenes[number]) for number in evenly(len(plan.scenes), _LOOKS)]
    may_be_a_score = tag in (0, 1, 255) and layer.source.nodata is None
    if not ((may_be_a_score and tag == 0) or look_scattered(looks, share)):
        return None
    if may_be_a_score:
        readings = Reading(f"{tag:g} is a score", "--predicted-nodata none"), unseen
        return Doubt("suspect nodata", f"{evidence}, as it tags {tag:g} as nodata.", readings)
    return Doubt("scattered gaps", f"{evidence}, which are scattered among the others.", (unseen,))


def _reasons(scene: Scene) -> Column:
    with look_at(scene) as window:
        (values, nodata, hidden), _ = window.values(scene.predicted[0])
        reasons = window.reference.look_up(np.minimum(window.reference.book.labels, 0))
    tagged = is_nodata(values, nodata).reshape(-1, *reasons.shape).all(axis=0)
    is_gap = tagged if hidden is None else tagged | hidden
    return np.where(is_gap & (reasons == 0), PREDICTED_NODATA, reasons)
