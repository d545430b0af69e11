"""`segeval.count_scores`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from segeval.checks.scores import doubts_about_scores
from segeval.doubts import Doubt
from segeval.errors import InputError, check_choice
from segeval.formats.base import Raster
from segeval.formats.gdal.settings import gdal_settings
from segeval.formats.legends.codes import Codes
from segeval.formats.legends.load import LegendSource, RecodeSource
from segeval.inputs.choices import until_settled
from segeval.inputs.grouping import described, recorded_group
from segeval.inputs.keywords import parse_request
from segeval.inputs.plan import ScanPlan, plan_scenes
from segeval.inputs.score_bands import given_band_classes, infer_band_classes, score_scale
from segeval.inputs.spec import Align, Band, Nodata, Palette, Request, Resize
from segeval.measures.checks import check_scored, suspect_class_notes
from segeval.measures.class_sizes import ClassSizes
from segeval.measures.rows import name_zones
from segeval.measures.scores import ScoreHistograms, choose_unit_step
from segeval.model.data import CountData
from segeval.model.groups import Grouping
from segeval.model.layout import Layout, coarse_tile, count_tiles
from segeval.model.markers import count_reasons
from segeval.model.score_counts import ScoreCounts
from segeval.model.score_data import FLOAT_SCALES, ScoreData
from segeval.notes import Note, warn
from segeval.output.progress import progress_bar
from segeval.paths import StrPath
from segeval.scan.execution import Execution
from segeval.scan.run import run_scan
from segeval.text import distinct

_ONLY_FOR_CLASSES = ("predicted_", "tolerance", "boundary", "objects", "min_object")


def count_scores(
    *,
    reference: Any = None,
    scores: Any = None,
    pairs: StrPath | None = None,
    images: Iterable[str] | None = None,
    group: Grouping | StrPath | None = None,
    positive: int | str | None = None,
    classes: Codes | None = None,
    logits: bool = False,
    legend: LegendSource | None = None,
    ignore: Codes | None = None,
    exclude_from_mean: Codes | None = None,
    binary: bool = False,
    reference_nodata: Nodata | str | None = None,
    predicted_nodata: Nodata | str | None = None,
    reference_recode: RecodeSource | None = None,
    reference_band: Band | None = None,
    predicted_band: int | None = None,
    reference_threshold: float | None = None,
    reference_glob: str | None = None,
    predicted_glob: str | None = None,
    missing: Literal["drop"] | None = None,
    palette: Palette | None = None,
    as_is: bool = False,
    align: Align = "auto",
    allow_unpaired: bool = False,
    resize: Resize | None = None,
    channel_axis: int | None = None,
    mask: Any = None,
    field: str | None = None,
    background: int | str | None = None,
    zones: Any = None,
    zone_field: str | None = None,
    tile: int | None = None,
    erode: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> ScoreCounts:
    """Stream a model's scores into histograms, for `precision_recall`.

    The arguments not listed here are those of `count`. The ``predicted_`` ones apply to the scores.

    Args:
        reference: The true classes.
        scores: One band for a positive class, or a band for each class. Floats are probabilities,
            and integers of up to 16 bits may have any scale. NaN is nodata. An array has its
            bands just before its rows.
        positive: The class that a single band scores. It may be left out when the reference is
            0 and one other code.
        classes: The class of each band. By default the legend's classes or the reference's, in
            ascending order, if they are as many as the bands; failing that 0, 1, 2 and so on.
        logits: The floats are logits. Several bands are put through a softmax.
        missing: ``"drop"`` says that pixels with no scores may be left out, however many they are.
        tile: The side of a tile in pixels. By default a scene has 256 at most.
    """
    if pairs is None and (reference is None or scores is None):
        raise InputError("count_scores takes reference= and scores=, or a table of both as pairs=.")
    request = replace(parse_request(locals(), reference, scores), holds_scores=True)
    if len(request.maps) > 1:
        raise InputError("Scores are counted one model at a time.")
    (source,) = request.maps.values()
    if source.recode is not None or source.threshold is not None:
        raise InputError("Scores take neither a recoding nor a threshold.")
    if align == "majority" or source.band == "argmax":
        raise InputError(
            "Scores take neither a majority nor an arg-max. "
            "Use --align nearest, and all bands or one."
        )
    check_choice("missing", missing, None, "drop")
    images = list(images) if isinstance(images, Iterator) else images  # there may be a second scan
    with progress_bar("Counting scores", shown=progress) as advance, gdal_settings():
        execution = Execution(workers, scheduler, advance)
        scan = partial(
            _scan,
            execution=execution,
            positive=positive,
            classes=classes,
            logits=logits,
            tile=tile,
            images=images,
            group=group,
        )
        (data, plan), notes = until_settled(request, scan)
    check_scored(data.pixels, plan)
    data = replace(data, notes=distinct([*data.notes, *notes]))
    warn(data.all_notes)
    return ScoreCounts(data)


def _scan(
    request: Request,
    execution: Execution,
    positive: int | str | None,
    classes: Codes | None,
    logits: bool,
    tile: int | None,
    images: Any,
    group: Any,
) -> tuple[tuple[ScoreData, ScanPlan], Iterator[Doubt]]:
    plan = plan_scenes(request)
    raster, scale = plan.scenes[0].predicted[0].raster, score_scale(plan, logits)
    codes = given_band_classes(raster, positive, classes, lambda: plan.legend.names)
    codes = codes or _infer_classes(raster, plan, execution)
    side = plan.choose_tile(tile)
    side = coarse_tile(side, plan.shapes) if tile is None else side
    layout = described(Layout(plan.images, side), images, group, plan.notes)
    units = count_tiles(plan.shapes, side) if side else len(plan.scenes)
    step = choose_unit_step(units * len(codes)) if scale in FLOAT_SCALES else 1
    histograms = ScoreHistograms(codes, scale, side, step)
    (found,), findings = run_scan(plan.scenes, [histograms], execution)
    findings.refuse_unknown_codes(request.rules.preset)
    reasons, amounts = np.array(list(found.pixels.items())).T
    pixels = count_reasons(reasons, amounts, request.options)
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
            "One band of logits is ranked as it is.",
            "If the bands are those of a softmax, leave out --predicted-band, since a class's "
            "score then depends on them all.",
        )


def scores_beside(data: CountData, scores: Any, keywords: Mapping[str, Any]) -> ScoreCounts:
    """Count a map's scores, under those of its counts' options that apply to scores too."""
    shared = {k: v for k, v in keywords.items() if not k.startswith(_ONLY_FOR_CLASSES)}
    if shared.get("align") == "majority":
        del shared["align"]
    if "missing" in shared:  # a pixel with no scores has no rank, so it cannot be an error
        shared["missing"] = "drop"
    for name in ("reference_nodata", "background"):  # they may have been chosen for the counts
        shared[name] = next(iter(data.option_values(name)), None)
    shared["binary"] = True in data.option_values("binary")  # a threshold implies it
    shapes = [image.grid.shape for image in data.layout.images]
    shared.setdefault("tile", coarse_tile(data.layout.tile, shapes))
    return count_scores(scores=scores, **shared)
