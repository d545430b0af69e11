"""`segeval.change`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from segeval.api import progress_bar, running
from segeval.arrays import Column
from segeval.checks.doubts import doubts_about
from segeval.checks.pair import Pair
from segeval.doubts import Doubt
from segeval.errors import InputError
from segeval.formats.gdal.access import gdal_settings
from segeval.inputs.choices import until_settled
from segeval.inputs.keywords import parse_request
from segeval.inputs.names import name_dates
from segeval.inputs.plan import ScanPlan, plan_scenes
from segeval.inputs.records import record_run
from segeval.inputs.spec import Request
from segeval.inputs.vectors import zones_source
from segeval.measures.confusion import Crosstabs, Transitions
from segeval.measures.pictures import TransitionCodes
from segeval.measures.rows import Rows, concat_rows, name_zones, suspect_class_notes
from segeval.model.provenance import input_paths
from segeval.notes import Note
from segeval.options import changed, takes
from segeval.options.reading import ChangeOptions
from segeval.output.files import check_output, write_output
from segeval.output.writers.geotiff import BLOCK, change_palette, open_class_map
from segeval.paths import StrPath, absolute
from segeval.results.of_datasets import with_origin
from segeval.scan.execution import Execution
from segeval.scan.run import run_scan
from segeval.stats.datasets import change_dataset, noted, of_whole
from segeval.text import distinct, listing

if TYPE_CHECKING:
    import xarray as xr


@takes(ChangeOptions)
def change(predicted: Any, **options: Unpack[ChangeOptions]) -> xr.Dataset:
    """Transitions between dates, with each class's gain, loss, net change and swap.

    Each step counts the pixels that have a class at both its dates, on the first date's grid.
    Mapped change holds the errors of both maps; `sample` and `estimate` correct for those. The
    ``predicted_`` options apply to every date.

    Args:
        predicted: The maps in order of time, as a list of paths or a dict by date. Or one stack.

    Returns:
        Along ``step``, each pair of consecutive dates and then the first and the last: the
        matrices ``pixels`` and ``area_ha`` along ``before`` and ``after``; and along ``label``
        ``gain_ha``, ``loss_ha``, ``net_ha``, ``swap_ha``, ``before_ha`` and ``after_ha``, with
        ``gain_pixels`` and the like. Hectares need a CRS. Zones add ``zone``, and the whole map's
        results are then ``gain_ha_whole`` and the like.
    """
    bands, change_map = options["bands"], options["change_map"]
    if options["by"] and options["zones"] is None:
        raise InputError("--by zone needs --zones FILE.")
    if bands is not None and options["predicted_band"] is not None:
        raise InputError("--bands and --predicted-band each choose the bands, so give only one.")
    request = parse_request(options, None, name_dates(predicted, bands, options["predicted_glob"]))
    dates = list(request.maps)
    steps = distinct([*pairwise(range(len(dates))), (0, len(dates) - 1)])
    with gdal_settings():
        with running("Counting", options) as execution:
            scan = partial(_scan, steps=steps, execution=execution, change_map=change_map)
            (plan, by_step, notes), chosen = until_settled(replace(request, reference=None), scan)
        sources = _sources_of(plan)
        keyed = [replace(own, table=own.table.with_keys(map=n)) for n, own in enumerate(by_step)]
        rows, zone_names = name_zones(concat_rows(keyed), plan)
        classes = tuple(sorted({*rows.classes, *plan.declared}))
        table = rows.relabelled(classes, rows.zones).table
        tables = {
            (dates[i], dates[j]): table.where(table["map"] == n) for n, (i, j) in enumerate(steps)
        }
        result = change_dataset(tables, classes, plan.legend_for(classes), zone_names)
        _check_scored(result)
        notes += [*suspect_class_notes(plan, rows.classes), *chosen]
        if change_map is not None:
            with progress_bar("Drawing change", shown=options["progress"]) as advance:
                _write_change_map(change_map, of_whole(result), plan, sources, advance)
    result = with_origin(result, "change", sources, zones_source(options))
    return noted(
        result,
        (),
        notes,
        dates=dates,
        run=record_run(predicted, changed(ChangeOptions, options), sources),
    )


def _scan(
    request: Request,
    steps: Sequence[tuple[int, int]],
    execution: Execution,
    change_map: StrPath | None,
) -> tuple[tuple[ScanPlan, list[Rows], list[Note]], Iterator[Doubt]]:
    plan = plan_scenes(request)
    plan.refuse_volumes("a change analysis")
    if change_map is not None:
        _check_change_map(change_map, plan, _sources_of(plan))
    counted = [Transitions(None, earlier=earlier, later=later) for earlier, later in steps]
    found, findings = run_scan(plan.scenes, [*counted, *map(Crosstabs, counted)], execution)
    findings.refuse_unknown_codes(request.rules.preset)
    by_step, crosstabs = found[: len(steps)], found[len(steps) :]
    pairs = [Pair.of(plan, step, rows) for step, rows in zip(steps, crosstabs, strict=True)]
    return (plan, by_step, [*plan.notes, *findings.notes()]), doubts_about(plan, pairs)


def _sources_of(plan: ScanPlan) -> list[str]:
    return [*map(absolute, input_paths([plan.record()]))]


def _check_scored(result: xr.Dataset) -> None:
    account = result["pixel_account"]
    if len(empty := account["step"][account.sel(reason="scored") == 0].values):
        raise InputError(
            f"No pixel has a class at both dates of {listing(empty)}. "
            "Check --ignore, --mask and --predicted-nodata."
        )


def _check_change_map(path: StrPath, plan: ScanPlan, sources: Sequence[str]) -> None:
    if len(plan.scenes) > 1:
        raise InputError("A change map covers one raster or mosaic, and these are many images.")
    check_output(path, "change_map", sources)


def _write_change_map(
    path: StrPath,
    result: xr.Dataset,
    plan: ScanPlan,
    sources: Sequence[str],
    advance: Callable[[float, float], None],
) -> None:
    counted: Column = result["pixels"].values[-1]
    palette, (scene,) = change_palette(result["name"].values.tolist(), counted), plan.scenes
    scene = replace(scene, layers=tuple(own for own in scene.layers if own is not scene.zones))
    with write_output(path, "change_map", sources) as draft:
        with open_class_map(draft, scene.image.grid, palette) as write:
            codes = TransitionCodes(
                tuple(result["label"].values.tolist()), palette.nodata, block=BLOCK, write=write
            )
            (drawn,), _ = run_scan([scene], [codes], Execution(progress=advance, inline=True))
        if not np.array_equal(drawn[: counted.size], counted.ravel()):
            raise InputError(f"{scene.name} or a later date has changed since it was counted.")
