"""`segeval.count`."""

import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, Unpack

from segeval.api import running
from segeval.checks.doubts import doubts_about_counts
from segeval.checks.nodata import gaps_by_class
from segeval.checks.pair import Pair
from segeval.doubts import Doubt
from segeval.errors import InputError, positive_integers
from segeval.formats.gdal.access import gdal_settings
from segeval.inputs.choices import until_settled
from segeval.inputs.keywords import parse_request
from segeval.inputs.names import described, recorded_group
from segeval.inputs.plan import ScanPlan, plan_scenes
from segeval.inputs.spec import Request
from segeval.measures.confusion import Confusion, Crosstabs, ReferenceChecksums
from segeval.measures.rows import Rows, check_scored, concat_rows, name_zones, suspect_class_notes
from segeval.model.counts import Counts
from segeval.model.data import CountData, Part, eroded_kind
from segeval.model.layout import Layout
from segeval.model.table import Table, used
from segeval.notes import Note, warn
from segeval.options import takes
from segeval.options.reading import CountOptions
from segeval.scan.execution import Execution
from segeval.scan.run import run_scan
from segeval.scan.scene_window import Measurement
from segeval.scan.tasks import current_tuning
from segeval.text import distinct

if TYPE_CHECKING:
    from segeval.measures.objects.joining import Pending

_MOST_CHECKSUM_PIXELS = 2**24


@takes(CountOptions)
def count(*, predicted: Any = None, **options: Unpack[CountOptions]) -> Counts:
    """Compare maps with a reference, and count how often each class is predicted as each other.

    Each pixel is read once. Its band or colour gives a code, and then nodata, the recoding,
    `ignore`, `binary` and the legend apply, in that order. To give one input options of its own,
    wrap it in a `Source`. Wherever an option takes a class's code, its name will do.

    Args:
        predicted: A map, a list of paths, or a dict of maps by name. A map may be anything that
            `reference` may be.

    Returns:
        The counts, from which `metrics`, `intervals` and `compare` work out the scores.

    Raises:
        SegevalError: If an input cannot be read, could mean several things, or has no pixel to
            score. A batch of arrays with no pixel to score raises nothing here, so that it does not
            stop a training loop.
    """
    if options["pairs"] is None and (options["reference"] is None or predicted is None):
        raise InputError("count takes reference= and predicted=, or a table of both as pairs=.")
    request = parse_request(options, options["reference"], predicted)
    grains = positive_integers("--grains", 1 if options["grains"] is None else options["grains"])
    tile, images, group = options["tile"], options["images"], options["group"]
    with running("Counting", options) as execution:
        data = count_maps(request, execution, tile, grains, images, group)
    warn(data.all_notes)
    return Counts(data)


def count_maps(
    request: Request,
    execution: Execution,
    tile: int | None = None,
    grains: tuple[int, ...] = (1,),
    images: Any = None,
    group: Any = None,
) -> CountData:
    scan = partial(_scan, execution=execution, tile=tile, grains=grains, images=images, group=group)
    with gdal_settings() if request.needs_gdal else nullcontext():
        (data, plan), notes = until_settled(request, scan)
    check_scored(data.pixels, plan)
    return _with_notes(data, notes)


def _with_notes(data: CountData, notes: Sequence[Note]) -> CountData:
    if not notes:
        return data
    return data.rekeyed(lambda table: table, notes=distinct([*data.notes, *notes]))


def _scan(
    request: Request,
    execution: Execution,
    tile: int | None,
    grains: tuple[int, ...],
    images: Any,
    group: Any,
) -> tuple[tuple[CountData, ScanPlan], Iterator[Doubt]]:
    if grains != (1,):
        request.rules.spatial.refuse("coarser --grains, as it is measured on reference pixels")
    plan = plan_scenes(request)
    spatial, tile = plan.request.rules.spatial, plan.choose_tile(tile, grains)
    layout = described(Layout(plan.images, tile), images, group, plan.notes)
    measurements = _measurements(plan, tile, grains)
    results, findings = run_scan(plan.scenes, list(measurements.values()), execution)
    findings.refuse_unknown_codes(request.rules.preset)
    found = dict(zip(measurements, results, strict=True))
    by_grain = enumerate(found[grain] for grain in grains)
    keyed = [replace(own, table=own.table.with_keys(grain=n)) if n else own for n, own in by_grain]
    rows, zones = name_zones(concat_rows(keyed), plan)
    # A class may lie wholly under others.
    measured = {name: _rows_of(found[name]) for name in spatial.measures}
    of_all = (measured[name] for name in measured.keys() & {"multilabel", "objects"})
    overlapped = {code for own in of_all for code in used(own.classes, own.table.keys["reference"])}
    maps, classes = tuple(request.maps), tuple(sorted({*rows.classes, *overlapped, *plan.declared}))
    rows = (
        rows.relabelled(tuple(sorted({*rows.classes, *overlapped})), rows.zones)
        if overlapped
        else rows
    )
    layout = layout.with_zones(zones)
    if checksums := found.get("checksums"):
        checked = (own._replace(checksum=checksums.get(n)) for n, own in enumerate(layout.images))
        layout = replace(layout, images=tuple(checked))
    further = {name: _scored_rows(own, like=rows) for name, own in measured.items()}
    part = Part(rows.table, rows.classes, maps, layout, further)
    crosstabs = found.get("crosstabs")
    pairs = [
        Pair.of(plan, (0, 1 + n), crosstabs, n) for n in range(len(maps)) if crosstabs is not None
    ]
    record = plan.record(
        tile=tile,
        grains=None if grains == (1,) else list(grains),
        group=recorded_group(group),
        gaps=gaps_by_class(pairs) or None,
    )
    legend = plan.legend_for(classes)
    needs_check = not (request.needs_gdal or request.rules.options["as_is"])
    data = CountData(
        maps, grains, classes, legend, layout, (part,), (), {}, (record,), spatial, needs_check
    )
    notes = [*plan.notes, *findings.notes(), *suspect_class_notes(plan, rows.classes)]
    notes += _erosion_notes(findings.eroded, data, plan)
    data = _with_notes(data, notes)
    return (data, plan), doubts_about_counts(plan, pairs, data, findings)


def _measurements(
    plan: ScanPlan, tile: int | None, grains: tuple[int, ...]
) -> dict[str | int, Measurement[Any]]:
    """Those of the confusion go by their grain, and the spatial ones by their measure."""
    spatial, found = plan.request.rules.spatial, dict[str | int, Measurement[Any]]()
    # A large scene's tiles tell where its classes lie, and a checksum would slow its scan.
    is_large_scene = not plan.many and sum(map(math.prod, plan.shapes)) > _MOST_CHECKSUM_PIXELS
    if current_tuning().keeps_checksums and not is_large_scene:
        found["checksums"] = ReferenceChecksums(Confusion(tile))
    found[1] = Confusion(tile)  # native pixels are always counted, since that checks every value
    # Plain arrays hide no class, unless `binary` does.
    if plan.request.needs_gdal or plan.request.rules.options["binary"]:
        found["crosstabs"] = Crosstabs(Confusion(tile))
    # The others are imported on use, as their kernels take long to define.
    if grains != (1,):
        from segeval.measures.grains import CoarseConfusion

        found |= {grain: CoarseConfusion(tile, grain) for grain in grains if grain > 1}
    for name in spatial.measures:
        module = import_module(f"segeval.measures.{name}")
        found[name] = module.measurement(tile, plan)
    return found


def _rows_of(result: "Rows | Pending") -> Rows:
    if isinstance(result, Rows):
        return result
    from segeval.measures.objects.matching import counted

    return counted(result)


def _scored_rows(rows: Rows, like: Rows) -> Table:
    if "union" not in rows.table.keys:
        rows = replace(rows, table=rows.table.where(rows.table.keys["reference"] >= 0))
    return rows.relabelled(like.classes, like.zones).table


def _erosion_notes(eroded: set[int], data: CountData, plan: ScanPlan) -> Iterator[Note]:
    gone = eroded and eroded - set(used(data.classes, data.rows().keys["reference"]))
    for code in sorted(gone):
        text = (
            f"--erode {data.spatial.erode} leaves no reference pixel of the class "
            f"{plan.legend.name(code)}, so the scores say nothing of how well it is found. Try a "
            "smaller --erode."
        )
        yield Note(eroded_kind(code), text)
