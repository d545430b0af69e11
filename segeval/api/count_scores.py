"""`segeval.count_scores`, and which class each band of scores is for."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from segeval.api import running
from segeval.checks.doubts import doubts_about_scores
from segeval.doubts import Doubt, Reading, settle
from segeval.errors import InputError, SegevalError
from segeval.formats import open_features
from segeval.formats.base import Raster
from segeval.formats.gdal.access import gdal_settings
from segeval.formats.legends.codes import Codes, Names, parse_code, parse_codes
from segeval.inputs.choices import until_settled
from segeval.inputs.keywords import parse_request
from segeval.inputs.names import described, recorded_group
from segeval.inputs.plan import ScanPlan, plan_scenes
from segeval.inputs.spec import Request, as_source
from segeval.measures.confusion import ClassSizes
from segeval.measures.rows import check_scored, name_zones, suspect_class_notes
from segeval.measures.scores import ScoreHistograms, choose_unit_step
from segeval.model.data import CountData
from segeval.model.layout import Layout, coarse_tile, count_tiles
from segeval.model.markers import count_reasons
from segeval.model.scores import FLOAT_SCALES, ScoreCounts, ScoreData
from segeval.notes import Note, warn
from segeval.options import filled, takes
from segeval.options.analysis import ScoringOptions
from segeval.options.reading import ScoreOptions
from segeval.scan.execution import Execution
from segeval.scan.run import run_scan
from segeval.text import distinct, listing, plural


@takes(ScoreOptions)
def count_scores(*, scores: Any = None, **options: Unpack[ScoreOptions]) -> ScoreCounts:
    """Count a model's scores against a reference, for precision-recall curves.

    The scores are kept as a histogram for each class. Options that start with `predicted_` apply to
    the scores. By default a scene is cut into 256 tiles at most.

    Args:
        scores: A raster, folder or array, with one band for the positive class or a band for each
            class. Floats are probabilities, and integers of up to 16 bits may have any scale. NaN
            is nodata. In an array, the axis of bands comes just before the rows.

    Returns:
        The histograms, for `precision_recall`.
    """
    if options["pairs"] is None and (options["reference"] is None or scores is None):
        raise InputError("count_scores takes reference= and scores=, or a table of both as pairs=.")
    request = replace(parse_request(options, options["reference"], scores), holds_scores=True)
    if len(request.maps) > 1:
        raise InputError("Scores are counted one model at a time. Run this once for each model.")
    (source,) = request.maps.values()
    if source.recode is not None or source.threshold is not None:
        raise InputError(
            "Scores take neither a recoding nor a threshold. Drop --predicted-recode and "
            "--predicted-threshold."
        )
    if options["align"] == "majority" or source.band == "argmax":
        raise InputError(
            "Scores take neither --align majority nor --predicted-band argmax, as those give "
            "classes. Use --align nearest, and all bands or one."
        )
    with running("Counting scores", options) as execution, gdal_settings():
        scan = partial(_scan, execution=execution, options=options)
        (data, plan), notes = until_settled(request, scan)
    check_scored(data.pixels, plan)
    data = replace(data, notes=distinct([*data.notes, *notes]))
    warn(data.all_notes)
    return ScoreCounts(data)


def _scan(
    request: Request, execution: Execution, options: ScoreOptions
) -> tuple[tuple[ScoreData, ScanPlan], Iterator[Doubt]]:
    logits, tile, group = options["logits"], options["tile"], options["group"]
    plan = plan_scenes(request)
    raster, scale = plan.scenes[0].predicted[0].raster, score_scale(plan, logits)
    codes = given_band_classes(
        raster, options["positive"], options["classes"], lambda: plan.legend.names
    )
    codes = codes or _infer_classes(raster, plan, execution)
    side = plan.choose_tile(tile)
    side = coarse_tile(side, plan.shapes) if tile is None else side
    layout = described(Layout(plan.images, side), options["images"], group, plan.notes)
    units = count_tiles(plan.shapes, side) if side else len(plan.scenes)
    step = choose_unit_step(units * len(codes)) if scale in FLOAT_SCALES else 1
    histograms = ScoreHistograms(codes, scale, side, step)
    (found,), findings = run_scan(plan.scenes, [histograms], execution)
    findings.refuse_unknown_codes(request.rules.preset)
    reasons, amounts = np.array(list(found.pixels.items())).T
    pixels = count_reasons(reasons, amounts, request.recorded)
    by_unit, zones = name_zones(found.by_unit, plan)
    checks = _notes(plan, found.classes, logits)
    notes = distinct([*plan.notes, *findings.notes(), *checks])
    layout = layout.with_zones(zones)
    chosen = {"positive": codes[0]} if len(codes) == 1 else {"classes": list(codes)}
    runs = (plan.record(tile=side, logits=logits or None, group=recorded_group(group), **chosen),)
    (name,), ordered = request.maps, tuple(sorted(codes))
    facts = name, ordered, plan.legend_for(ordered), pixels, notes, scale
    data = ScoreData(*facts, found.pooled.table, [(by_unit.table, layout)], step, layout, runs)
    return (data, plan), doubts_about_scores(plan, pixels, codes, found.classes)


def _infer_classes(raster: Raster, plan: ScanPlan, execution: Execution) -> tuple[int, ...]:
    """Scan the reference for its classes, unless the legend has the right number."""
    present = plan.declared
    if len(present) != max(len(raster.bands), 2):
        scenes = [replace(scene, layers=(scene.reference,)) for scene in plan.scenes]
        quietly = replace(execution, progress=lambda *_: None)
        (sizes,), _ = run_scan(scenes, [ClassSizes(tile=None)], quietly)
        present = sizes.classes
    return infer_band_classes(raster, present, plan)


def _notes(plan: ScanPlan, present: set[int], logits: bool) -> Iterator[Note]:
    yield from suspect_class_notes(plan, present)
    (layer,) = plan.scenes[0].predicted
    if logits and layer.source.band is not None:
        yield Note(
            "one band of logits",
            "The pixels are ranked by one band of logits alone.",
            "If the bands are those of a softmax, leave out --predicted-band, since a class's "
            "score then depends on them all.",
        )


def scores_beside(data: CountData, scores: Any, options: ScoringOptions) -> ScoreCounts:
    """Count a map's scores, under those of its counts' options that apply to scores too."""
    shared = filled(ScoreOptions, options)
    shared["predicted_nodata"] = shared["predicted_band"] = shared["predicted_glob"] = None
    shared["predicted_date"] = shared["predicted_asset"] = None
    if shared["align"] == "majority":
        shared["align"] = "auto"
    if shared["missing"]:  # a pixel with no scores has no rank, so it cannot be an error
        shared["missing"] = "drop"
    # These may have been chosen for the counts, and a threshold implies the last.
    if as_source(shared["reference"]).nodata is None:
        shared["reference_nodata"] = next(iter(data.option_values("reference_nodata")), None)
    shared["background"] = next(iter(data.option_values("background")), None)
    shared["binary"] = True in data.option_values("binary")
    if data.spatial.of_instances:
        if options["id_divisor"]:
            raise InputError("--scores needs a reference of classes, so it takes no --id-divisor.")
        shared["binary"] |= set(data.classes) <= {0, 1}
        if shared["background"] is None and _is_polygons(as_source(shared["reference"]).data):
            shared["background"] = 0
    shapes = [image.grid.shape for image in data.layout.images]
    shared["tile"] = shared["tile"] or coarse_tile(data.layout.tile, shapes)
    return count_scores(scores=scores, **shared)


def score_scale(plan: ScanPlan, logits: bool) -> str:
    """One of `FLOAT_SCALES`, or the name of an integer type."""
    first, *others = (scene.predicted[0].raster for scene in plan.scenes)
    for other in others:
        same_type = other.dtype == first.dtype or (_is_float(other) and _is_float(first))
        if not same_type or len(other.bands) != len(first.bands):
            raise InputError(
                f"{first.name} has {plural(len(first.bands), 'band')} of {first.dtype}, and "
                f"{other.name} {len(other.bands)} of {other.dtype}. Scores must share one scale, "
                "so save them all in the same way."
            )
    if _is_float(first):
        return "logit" if logits else "probability"
    if logits and len(first.bands) > 1:
        raise InputError(
            f"{first.name} holds integers, and a softmax of those would depend on how they were "
            "scaled. Drop --logits."
        )
    return first.dtype.name


def _is_float(raster: Raster) -> bool:
    return raster.dtype.kind == "f" or bool(raster.scales)


def given_band_classes(
    raster: Raster, positive: int | str | None, classes: Codes | None, names: Names
) -> tuple[int, ...]:
    """The class of each band as the user gave it, or nothing if they gave none."""
    if positive is None and classes is None:
        return ()
    codes = (
        tuple(parse_codes(classes, names)) if positive is None else (parse_code(positive, names),)
    )
    both = positive is not None and classes is not None
    if both or not len(raster.bands) == len(codes) == len(set(codes)):
        raise InputError(
            f"{raster.name} has {plural(len(raster.bands), 'band')}. One band takes --positive "
            "CODE, and several take --classes with a distinct code for each. --predicted-band N "
            "picks one band."
        )
    return codes


def infer_band_classes(raster: Raster, present: tuple[int, ...], plan: ScanPlan) -> tuple[int, ...]:
    """Match the bands to the classes of the legend or the reference, or raise if in doubt."""
    bands, present = len(raster.bands), present or (0,)
    if bands == 1:
        if len(nonzero := set(present) - {0}) > 1 or (present != (1,) and 0 not in present):
            raise InputError(
                f"{raster.name} has one band, and the reference has the classes "
                f"{listing(present)}. Say which one is scored with --positive CODE."
            )
        return (nonzero.pop() if nonzero else 1,)
    if len(present) == bands:
        plan.notes.extend(
            settle(
                _void_doubts(raster, present, plan), as_is=plan.request.rules.options["as_is"]
            ).notes
        )
        if not plan.declared and present[-1] - present[0] >= bands:
            text = f"The bands of {raster.name} are taken to be the classes {listing(present, 12)},"
            remedy = "If they are not, pass --classes or --ignore."
            plan.notes.append(Note("band classes", f"{text} in that order.", remedy))
        return present
    if 0 in present and np.isin(present, range(bands)).all():
        return tuple(range(bands))
    raise InputError(
        f"{raster.name} has {bands} bands, and the reference has the classes {listing(present)}. "
        "Give the class of each band with --classes, or pick one with --predicted-band and "
        "--positive."
    )


def _void_doubts(raster: Raster, present: tuple[int, ...], plan: ScanPlan) -> Iterator[Doubt]:
    """The reference may have as many codes as bands only because a void stands in for a class."""
    far = [code for code in present if code not in range(len(present) + 1)]
    if len(present) > 2 and len(far) == 1 and far[0] not in range(250) and not plan.declared:
        evidence = (
            f"{raster.name} has {len(present)} bands, and the reference has the codes "
            f"{listing(present, 12)}."
        )
        readings = (
            Reading(f"{far[0]} marks unlabelled pixels", f"--ignore={far[0]}"),
            Reading(
                f"{far[0]} is a class with a band of its own",
                f"--classes={','.join(map(str, present))}",
            ),
        )
        yield Doubt("void band", evidence, readings)


def _is_polygons(reference: object) -> bool:
    """It has been counted, so if GDAL cannot read it, then it holds annotations."""
    try:
        return open_features(reference, may_be_empty=True) is not None
    except SegevalError:
        return False
