"""Every doubt about a scan's sources, in the order in which they are settled."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from segeval.checks import codings
from segeval.checks.codings import grey_palette_doubts, holds_ids, instance_doubt, palette_doubt
from segeval.checks.nodata import (
    background_doubt,
    gap_doubt,
    reference_tag_doubt,
    score_gap_doubt,
    tag_doubts,
)
from segeval.checks.overlaps import overlap_doubts
from segeval.checks.pair import Pair, evenly, look_at
from segeval.doubts import SAME_HEADLINE, Doubt, Reading
from segeval.inputs.plan import ScanPlan
from segeval.model.data import CountData
from segeval.model.legend import WHITES
from segeval.model.markers import MARKERS
from segeval.options.measures import OF_ONE_CLASS
from segeval.scan.findings import Findings
from segeval.stats.code_doubts import (
    binary_doubt,
    code_doubt,
    merged_codes_doubt,
    miscoding_doubt,
    possible_voids,
    quantity_doubt,
)
from segeval.stats.crosstab import NODATA, Crosstab
from segeval.stats.formulas import Formulas, Tally
from segeval.stats.metrics import ScoredRows
from segeval.text import and_listing, as_flag, listing


def doubts_about_counts(
    plan: ScanPlan, pairs: Sequence[Pair], data: CountData, findings: Findings
) -> Iterator[Doubt]:
    """With no `pairs` the counts are of plain arrays."""
    if findings.ids or any(layer.raster.is_drawn for layer in plan.scenes[0].layers):
        from segeval.checks.instances import instance_doubts

        yield from instance_doubts(plan, data, findings)
    if data.is_multilabel:  # the other doubts take each pixel to have one class
        if data.pixels["ignored"] and set(data.reference_classes) <= {0} and len(data.classes) < 2:
            evidence = (
                "The reference has no class left, as its masks are marked by an ignored code."
            )
            reading = Reading("that code marks the masks", "--ignore", verb="drop")
            yield Doubt("ignored masks", evidence, (reading,))
        yield from filter(None, [gap_doubt(plan, data, (pair.crosstab for pair in pairs))])
        return
    if findings.overlaps:
        yield _overlap_doubt(plan, findings)
    if not pairs:
        yield from filter(None, _doubts_about_arrays(plan, data))
        return
    pairs = [replace(own, by_image=partial(_by_image, data, n)) for n, own in enumerate(pairs)]
    yield from doubts_about(plan, pairs)
    if findings.blank > SAME_HEADLINE * data.pixels["scored"] and plan.request.needs_gdal:
        (note,) = (note for note in findings.notes() if note.kind == "blank scores")
        reading = Reading("those pixels have no prediction", "--predicted-nodata 0")
        yield Doubt(note.kind, str(note._replace(remedy="")), (reading,))
    yield from filter(None, [gap_doubt(plan, data, (pair.crosstab for pair in pairs))])


def _overlap_doubt(plan: ScanPlan, findings: Findings) -> Doubt:
    (name, codes), rules = min(findings.overlaps.items()), plan.request.rules
    evidence = f"The classes {and_listing(list(map(plan.legend.name, codes)))} overlap in {name}."
    if clashing := [
        as_flag(own) for own in (*OF_ONE_CLASS, "erode") if own in rules.spatial.options
    ]:
        evidence += (
            f" {clashing[0]} needs one class for each pixel, so it would keep only the highest "
            "code there."
        )
    flags = f"--multilabel without {clashing[0]}" if clashing else "--multilabel"
    reading = Reading("a pixel may have several classes", flags, options={"multilabel": True})
    return Doubt("overlapping classes", evidence, (reading,), is_certain=not clashing)


def _doubts_about_arrays(plan: ScanPlan, data: CountData) -> Iterator[Doubt | None]:
    """Their other doubts wait for the analysis. A crosstab would slow a loop, so few get one."""
    maps = range(len(data.maps))
    suspects = [Pair.of_counts(plan, data, map) for map in maps if not _share_codes(data, map)]
    yield from map(_binary_doubt, suspects)
    yield from map(instance_doubt, suspects)
    yield gap_doubt(plan, data, (Crosstab.of(data, map) for map in maps))


def _share_codes(data: CountData, map: int) -> bool:
    """Whether the sides mostly have the same code where neither has the background's, 0."""
    rows = data.rows(map)
    is_foreground = np.array([*(code != 0 for code in data.classes), *[False] * MARKERS])
    reference, predicted = rows["reference"], rows["predicted"]
    pixels = rows["count"] * (is_foreground[reference] & is_foreground[predicted])
    return bool(pixels[reference == predicted].sum() > pixels.sum() / 2)


def doubts_about(plan: ScanPlan, pairs: Sequence[Pair]) -> Iterator[Doubt]:
    """They are found one by one, since settling one changes the evidence for the rest."""
    yield from grey_palette_doubts(plan)
    for pair in pairs:
        yield from filter(None, _doubts(pair))


def doubts_about_a_map(pair: Pair) -> Iterator[Doubt]:
    """For a map that was counted against itself, and so has no other side to speak against it."""
    yield from grey_palette_doubts(pair.plan)
    yield from filter(None, [palette_doubt(pair)])
    yield from (doubt for doubt in tag_doubts(pair) if doubt.is_certain)
    yield from overlap_doubts(pair)
    yield from codings.lossy_doubts(pair)


def _doubts(pair: Pair) -> Iterator[Doubt | None]:
    crosstab, plan = pair.crosstab, pair.plan
    if (palettes := palette_doubt(pair)) and not (palettes.is_certain or crosstab.legend.ignore):
        recoding = miscoding_doubt(crosstab)  # the palettes may differ because the legends do
        palettes = replace(
            palettes, readings=(*(recoding.readings if recoding else ()), *palettes.readings)
        )
    yield palettes
    yield from codings.idle_ignore_doubts(pair)
    yield from codings.threshold_doubts(pair)
    if not crosstab.is_of_dates and crosstab.under(crosstab.reference, NODATA):
        yield background_doubt(plan, crosstab.codes(crosstab.reference), crosstab)
    tags = list(tag_doubts(pair))
    yield from (doubt for doubt in tags if doubt.is_certain)
    yield from overlap_doubts(pair)
    yield from codings.lossy_doubts(pair)
    yield _binary_doubt(pair)
    yield _coding_doubt(pair)
    yield from codings.unclassified_doubts(pair)
    yield from (doubt for doubt in tags if not doubt.is_certain)


def _binary_doubt(pair: Pair) -> Doubt | None:
    return None if pair.crosstab.is_binary else binary_doubt(pair.crosstab)


def _coding_doubt(pair: Pair) -> Doubt | None:
    """The first that is open, since they all read the same disagreement in different ways."""
    return next((doubt for doubt in _coding_doubts(pair) if doubt and doubt.is_open), None)


def _coding_doubts(pair: Pair) -> Iterator[Doubt | None]:
    crosstab, rules = pair.crosstab, pair.plan.request.rules
    if _binary_doubt(pair):
        return
    yield codings.train_ids_doubt(pair)
    yield instance_doubt(pair)
    yield from codings.release_doubts(pair)
    if changes := codings.stored_name_changes(pair):
        yield codings.stored_names_doubt(pair, changes)
    if rules.options["binary"] and not rules.binary_is_stated:
        yield merged_codes_doubt(crosstab)
    elif (
        rules.options["binary"]
        and pair.plan.request.needs_gdal
        and (doubt := quantity_doubt(crosstab))
    ):
        # Masks of ids have many values too, and `binary` is the way to score their pixels.
        yield None if any(holds_ids(pair, member) for member in pair.members) else doubt
    if (doubt := code_doubt(crosstab)) and doubt.kind == "other codes":
        # Files that name their classes alike have one coding, however they disagree.
        if changes or _some_images_agree(pair):
            return
        doubt = miscoding_doubt(replace(crosstab, patch_pixels=_patch_pixels(pair)))
    yield doubt


def _by_image(data: CountData, map: int) -> Tally:
    scored = ScoredRows.of(data, map)
    return scored.grouped(scored.rows["image"], data.layout.image_count).tally(exchange=False)


def _some_images_agree(pair: Pair) -> bool:
    """A coding holds for every image, so images that agree well as they are speak against it."""
    if pair.by_image is None or len(pair.plan.scenes) == 1:
        return False
    sides = pair.crosstab.reference, pair.crosstab.predicted
    classes, codes = (pair.crosstab.codes(side).keys() for side in sides)
    agreeing = float(np.mean(Formulas(pair.by_image()).kappa > 0.5))
    return codes <= classes and agreeing >= 0.1 and pair.crosstab.headline["MICE"] < 0.25


def _patch_pixels(pair: Pair) -> float:
    """The square of the mean run of one class along a row, on the side where that is longer."""
    scenes, runs = pair.plan.scenes, []
    for scene in (scenes[number] for number in evenly(len(scenes), 4)):
        with look_at(scene) as window:
            sides = [window.labels(scene.layers[member.position]).index for member in pair.members]
        runs.append([np.mean(np.diff(index, prepend=-1) != 0) for index in sides])
    return float(np.mean(runs, axis=0).min() ** -2)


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
        reading = Reading(f"{min(whites)} is the class", "--ignore", verb="drop")
        yield Doubt("ignored foreground", evidence, (reading,))
    for void in possible_voids(present):
        if void not in scored and not plan.legend.names:
            others = listing(sorted(set(present) - {void}))
            evidence = (
                f"{plan.scenes[0].name} has the code {void} beside {others}, and there are no "
                f"scores for {void}."
            )
            reading = Reading(f"{void} marks unlabelled pixels", f"--ignore={void}")
            yield Doubt("void as a class", evidence, (reading,))
    yield from filter(None, [score_gap_doubt(plan, pixels)])
