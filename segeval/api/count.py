"""`segeval.count`."""

import math
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from segeval.checks.doubts import doubts_about_counts
from segeval.checks.gaps import gaps_by_class
from segeval.checks.pair import Pair
from segeval.doubts import Doubt
from segeval.errors import InputError, positive_integers
from segeval.formats.gdal.settings import gdal_settings
from segeval.formats.legends.codes import Codes
from segeval.formats.legends.load import LegendSource, RecodeSource
from segeval.inputs.choices import until_settled
from segeval.inputs.grouping import described, recorded_group
from segeval.inputs.keywords import parse_request
from segeval.inputs.plan import ScanPlan, plan_scenes
from segeval.inputs.spec import Align, Band, Missing, Nodata, Palette, Request, Resize
from segeval.measures.checks import check_scored, suspect_class_notes
from segeval.measures.checksums import ReferenceChecksums
from segeval.measures.confusion import Confusion
from segeval.measures.crosstabs import Crosstabs
from segeval.measures.rows import Rows, concat_rows, name_zones
from segeval.model.count_notes import eroded_kind
from segeval.model.counts import Counts
from segeval.model.data import CountData, Part
from segeval.model.groups import Grouping
from segeval.model.layout import Layout
from segeval.model.table import Table, used
from segeval.notes import Note, warn
from segeval.output.progress import progress_bar
from segeval.paths import StrPath
from segeval.scan.execution import Execution
from segeval.scan.measurement import Measurement
from segeval.scan.run import run_scan
from segeval.text import distinct

if TYPE_CHECKING:
    from segeval.measures.matching import Patches

_MOST_CHECKSUM_PIXELS = 2**24


def count(
    *,
    reference: Any = None,
    predicted: Any = None,
    pairs: StrPath | None = None,
    images: Iterable[str] | None = None,
    group: Grouping | StrPath | None = None,
    legend: LegendSource | None = None,
    ignore: Codes | None = None,
    exclude_from_mean: Codes | None = None,
    binary: bool = False,
    reference_nodata: Nodata | str | None = None,
    predicted_nodata: Nodata | str | None = None,
    reference_recode: RecodeSource | None = None,
    predicted_recode: RecodeSource | None = None,
    reference_band: Band | None = None,
    predicted_band: Band | None = None,
    reference_threshold: float | None = None,
    predicted_threshold: float | None = None,
    reference_glob: str | None = None,
    predicted_glob: str | None = None,
    missing: Missing | None = None,
    palette: Palette | None = None,
    align: Align = "auto",
    allow_unpaired: bool = False,
    as_is: bool = False,
    resize: Resize | None = None,
    channel_axis: int | None = None,
    mask: Any = None,
    field: str | None = None,
    background: int | str | None = None,
    zones: Any = None,
    zone_field: str | None = None,
    tile: int | None = None,
    grains: int | Iterable[int] | None = None,
    erode: float | None = None,
    tolerance: int | None = None,
    boundary: bool = False,
    boundary_width: int | None = None,
    boundary_tolerance: float | None = None,
    objects: bool = False,
    min_object: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Counts:
    """Read each pixel once, and count reference against predicted classes.

    A pixel's value goes through these steps in order: band or colour to code, nodata, recode,
    ignore, binary, legend. Any source may be a `Source`, which has options of its own. A class's
    name may stand wherever its code can.

    Args:
        reference: The true classes: a path, URL, folder, zip of masks, polygon file, or array
            (NumPy, Dask, xarray, or a tensor). A 3-D array is a batch of images, first axis first.
        predicted: A map of any of those kinds but polygons, a list of paths, or a dict of maps.
        pairs: A table in place of both, with the columns ``reference`` and ``predicted``, or
            ``predicted:NAME`` for each map. `predicted` may then pick some maps by name.
        images: A name for each image, in order, such as the file names of a batch.
        group: The group of each image: ``"folder"``, a column of `pairs`, a table with the
            columns ``image`` and ``group``, a dict by image, or a list.
        legend: A preset's name, a table, a side-car file, a dict of names by code, or a `Legend`.
        ignore: Codes that are no class: left out in the reference, a miss in a prediction.
        exclude_from_mean: Classes that are scored, but enter no mean over classes.
        binary: Take every code but 0 as 1.
        reference_nodata: A value in place of the file's own tag, or ``"none"`` to use no tag,
            mask or alpha. NaN is always nodata. Likewise `predicted_nodata`.
        reference_recode: New codes for old, all at once: a dict, text such as ``"1=0,5=2"``, a
            table, or a built-in name. Likewise `predicted_recode`.
        reference_band: A band from 1, or ``"argmax"`` for the highest band. Bands are the
            legend's classes if those are as many, or else count from 0. Likewise `predicted_band`.
        reference_threshold: Values from this one up are 1, the rest 0. It implies `binary`.
            Likewise `predicted_threshold`.
        reference_glob: Use only the folder's files that match. Likewise `predicted_glob`.
        palette: Whether an image with a palette holds its indices, or the colours that they show.
            By default its indices, unless the two sides give the same colours to other indices.
        missing: Whether a labelled pixel with no prediction is dropped, or is a miss. By default
            it is a miss if there is no CRS. With one it is dropped, unless the gaps are scattered.
        align: How to resample a map that is on another grid, or ``"none"`` to refuse it. By default
            by majority if it is at least twice as fine, and otherwise by nearest neighbour.
        allow_unpaired: Go on, with a note, when a reference file has no prediction.
        as_is: Score the input as it is. Each doubt about what it means is then a note, not a stop.
        resize: Bring a map with no georeferencing to its reference's size. ``"bilinear"`` is for
            scores, and comes before the arg-max.
        channel_axis: The axis of one image's array that holds the classes. By default 0, and -1
            for channels last.
        mask: Score only inside these polygons, or where this raster, array or folder of masks is
            neither 0 nor nodata.
        field: The class field of reference polygons.
        background: The class of the ground outside those polygons, or ``"none"`` to leave it out.
        zones: Polygons, a raster or an array to keep counts apart by.
        zone_field: The field that names zone polygons.
        tile: The side of a tile in pixels. By default it suits the scene, and in a folder or
            batch each image is one unit.
        grains: Sides of blocks to count by majority, such as ``[1, 2, 4]``.
        erode: Leave out the pixels within this distance of another class in the reference.
        tolerance: Also score with a pixel right if its class is predicted this many pixels away.
        boundary: Add Boundary IoU, boundary precision, recall and F1, and surface Dice.
        boundary_width: The width of Boundary IoU's band. By default 3 with a CRS, and otherwise
            2% of the image's diagonal. It implies `boundary`.
        boundary_tolerance: How far apart two edges may match. By default 2 with a CRS, and
            otherwise 0.75% of the diagonal. It implies `boundary`.
        objects: Add the objects found, missed and false, and panoptic quality.
        min_object: Drop patches of fewer pixels from both sides. It implies `objects`.
        workers: The number of threads. By default one for each core.
        scheduler: The address of a Dask scheduler. An active ``Client`` is used without it.
        progress: Show a progress bar on standard error.

    Raises:
        SegevalError: If an input is unreadable or ambiguous. A file with nothing to score is an
            error; for a batch that waits for `metrics`, so that one empty batch stops no loop.
    """
    if pairs is None and (reference is None or predicted is None):
        raise InputError("count takes reference= and predicted=, or a table of both as pairs=.")
    request = parse_request(locals(), reference, predicted)
    sides = positive_integers("--grains", 1 if grains is None else grains)
    with progress_bar("Counting", shown=progress) as advance:
        data = count_maps(
            request, Execution(workers, scheduler, advance), tile, sides, images, group
        )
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
    if grains != (1,):
        request.rules.spatial.refuse("coarser --grains, as distances are in reference pixels")
    images = list(images) if isinstance(images, Iterator) else images  # there may be a second scan
    scan = partial(_scan, execution=execution, tile=tile, grains=grains, images=images, group=group)
    with gdal_settings() if request.needs_gdal else nullcontext():
        (data, plan), notes = until_settled(request, scan)
    check_scored(data.pixels, plan)
    return data.rekeyed(lambda table: table, notes=distinct([*data.notes, *notes]))


def _scan(
    request: Request,
    execution: Execution,
    tile: int | None,
    grains: tuple[int, ...],
    images: Any,
    group: Any,
) -> tuple[tuple[CountData, ScanPlan], Iterator[Doubt]]:
    spatial, plan = request.rules.spatial, plan_scenes(request)
    tile = plan.choose_tile(tile, grains)
    layout = described(Layout(plan.images, tile), images, group, plan.notes)
    measurements = _measurements(plan, tile, grains)
    results, findings = run_scan(plan.scenes, list(measurements.values()), execution)
    findings.refuse_unknown_codes(request.rules.preset)
    found = dict(zip(measurements, results, strict=True))
    by_grain = enumerate(found[grain] for grain in grains)
    keyed = [replace(own, table=own.table.with_keys(grain=n)) if n else own for n, own in by_grain]
    rows, zones = name_zones(concat_rows(keyed), plan)
    maps, classes = tuple(request.maps), tuple(sorted({*rows.classes, *plan.declared}))
    checksums = found.get("checksums", {})
    checked = (image._replace(checksum=checksums.get(n)) for n, image in enumerate(layout.images))
    layout = replace(layout.with_zones(zones), images=tuple(checked))
    further = {name: _scored_rows(found[name], like=rows) for name in spatial.measures}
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
    legend, needs_check = plan.legend_for(classes), not (request.needs_gdal or request.rules.as_is)
    data = CountData(
        maps, grains, classes, legend, layout, (part,), (), {}, (record,), spatial, needs_check
    )
    notes = [*plan.notes, *findings.notes(), *suspect_class_notes(plan, rows.classes)]
    notes += _erosion_notes(findings.eroded, data, plan)
    data = data.rekeyed(lambda table: table, notes=notes) if notes else data
    return (data, plan), doubts_about_counts(plan, pairs, data, findings)


def _measurements(
    plan: ScanPlan, tile: int | None, grains: tuple[int, ...]
) -> dict[str | int, Measurement[Any]]:
    """Those of the confusion go by their grain, and the spatial ones by their measure."""
    spatial, found = plan.request.rules.spatial, dict[str | int, Measurement[Any]]()
    # A large scene's tiles tell where its classes lie, and a checksum would slow its scan.
    if plan.many or sum(map(math.prod, plan.shapes)) <= _MOST_CHECKSUM_PIXELS:
        found["checksums"] = ReferenceChecksums(Confusion(tile))
    found[1] = Confusion(tile)  # native pixels are always counted, since that checks every value
    if plan.request.needs_gdal or plan.request.rules.binary:  # plain arrays hide no class
        found["crosstabs"] = Crosstabs(Confusion(tile))
    # The others are imported on use, as their kernels take long to define.
    if grains != (1,):
        from segeval.measures.grains import CoarseConfusion

        found |= {grain: CoarseConfusion(tile, grain) for grain in grains if grain > 1}
    if spatial.tolerance is not None:
        from segeval.measures.tolerance import TolerantConfusion

        found["tolerance"] = TolerantConfusion(tile, radius=spatial.tolerance)
    if spatial.boundary:
        from segeval.measures.boundaries import Boundaries

        found["boundary"] = Boundaries.for_images(tile, spatial, [i.grid for i in plan.images])
    if spatial.objects:
        from segeval.measures.objects import Objects

        found["objects"] = Objects(tile, spatial.min_object or 1)
    return found


def _scored_rows(result: "Rows | Patches", like: Rows) -> Table:
    (rows,) = (result,) if isinstance(result, Rows) else result.counts
    rows = replace(rows, table=rows.table.where(rows.table.keys["reference"] >= 0))
    return rows.relabelled(like.classes, like.zones).table


def _erosion_notes(eroded: set[int], data: CountData, plan: ScanPlan) -> Iterator[Note]:
    gone = eroded and eroded - set(used(data.classes, data.rows().keys["reference"]))
    for code in sorted(gone):
        text = (
            f"--erode {data.spatial.erode} leaves no reference pixel of the class "
            f"{plan.legend.name(code)}, so the scores say nothing of how well it is found."
        )
        yield Note(eroded_kind(code), text)
