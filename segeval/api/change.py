"""`segeval.change`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np

import segeval
from segeval.api import progress_bar, running
from segeval.doubts import Doubt
from segeval.errors import InputError
from segeval.formats.gdal.access import gdal_settings
from segeval.formats.legends.levels import load_levels
from segeval.inputs.choices import until_settled
from segeval.inputs.keywords import parse_request
from segeval.inputs.plan import ScanPlan, plan_scenes
from segeval.inputs.records import RunRecord, record_run
from segeval.inputs.scene import Scene
from segeval.inputs.spec import Request
from segeval.inputs.vectors import zones_source
from segeval.kernels.histories import NO_HISTORY
from segeval.measures.histories import HistoryBands
from segeval.measures.pictures import TransitionCodes
from segeval.model.provenance import input_paths
from segeval.notes import Note
from segeval.options import changed, takes
from segeval.options.reading import ChangeOptions
from segeval.output.files import check_output, write_output
from segeval.output.writers.geotiff import (
    BLOCK,
    change_palette,
    open_class_map,
    open_trajectory_map,
)
from segeval.paths import StrPath, absolute
from segeval.results import Result
from segeval.results.of_change import change_result
from segeval.scan.execution import Execution
from segeval.scan.run import run_scan
from segeval.series.arrays import ChangeArrays
from segeval.series.counting import CountedDates, count_dates
from segeval.series.dates import name_dates, years_in
from segeval.stats.datasets import noted, with_levels

if TYPE_CHECKING:
    import xarray as xr


@takes(ChangeOptions)
def change(predicted: Any, **options: Unpack[ChangeOptions]) -> xr.Dataset:
    """Measure the change between the dates of a map: transitions, gains, losses and trajectories.

    Each step from one date to another counts the pixels that have a class at both, on the first
    date's grid. Figures for the whole series count those that have a class at every date. Mapped
    change includes the maps' errors, so use `sample` and `estimate` to correct for those. Options
    that start with `predicted_` apply to every date.

    The result's dimension `step` has each pair of consecutive dates, and then the first and the
    last. Hectares need a CRS. Variables that end in `_ha` also come in pixels, as in `gain_pixels`.

    - `area_ha` and `pixels` are the transition matrices, along `before` and `after`.
    - `gain_ha`, `loss_ha`, `net_ha`, `swap_ha`, `before_ha` and `after_ha` are for each class,
      along `label`.
    - Three dates or more add `series_area_ha`, along `date` and `label`. They also add
      `ever_changed_ha`, `changed_once_ha`, `returned_ha`, `flicker_ha` and `left_out_ha`.
    - `trajectory` has the codes of the largest trajectories of such a series, along `rank`, and
      `trajectory_ha` has their areas.
    - Zones add the dimension `zone`. The whole map's results then have names such as
      `gain_ha_whole`.
    - A level of the legend adds variables such as `gain_ha_at_level1`.

    Args:
        predicted: The maps in order of time, as a list of paths or a dict by date. It may also be a
            folder of maps with their dates in their names, or one file or array with a band for
            each date.

    Returns:
        A dataset with the variables above.
    """
    from segeval.results.of_datasets import with_origin

    arrays, levels, notes, sources = _analyse(predicted, options)
    dataset = with_levels(arrays.to_dataset(), {k: own.to_dataset() for k, own in levels.items()})
    dataset = with_origin(dataset, "change", sources, zones_source(options))
    run = record_run(predicted, changed(ChangeOptions, options), sources)
    return noted(dataset, (), notes, dates=list(arrays.dates), run=run)


def change_as_result(predicted: Any, options: ChangeOptions, *, with_record: bool) -> Result:
    """What the command prints. The record, which only a report shows, has each file's checksum."""
    arrays, levels, notes, sources = _analyse(predicted, options)
    of_levels = {name: change_result(own) for name, own in levels.items()}
    result = replace(
        change_result(arrays), levels=of_levels, sources=sources, zones=zones_source(options)
    )
    if with_record:
        run = record_run(predicted, changed(ChangeOptions, options), sources)
        result = replace(result, record=RunRecord(**json.loads(run), version=segeval.__version__))
    return result.with_notes(notes)


class _Analysed(NamedTuple):
    arrays: ChangeArrays
    levels: dict[str, ChangeArrays]
    notes: list[Note]
    sources: list[str]


def _analyse(predicted: Any, options: ChangeOptions) -> _Analysed:
    """Count, sum up, and write any rasters."""
    if options["by"] and options["zones"] is None:
        raise InputError("--by zone needs --zones FILE.")
    if options["bands"] is not None and options["predicted_band"] is not None:
        raise InputError("--bands and --predicted-band each choose the bands, so give only one.")
    notes: list[Note] = []
    dates, glob = name_dates(predicted, options, notes)
    request = parse_request({**options, "predicted_glob": glob}, None, dates)
    levels = load_levels(request.rules.legend, options["legend_level"])
    rasters = {"change": options["change_map"], "trajectory": options["trajectory_map"]}

    def attempt(own: Request) -> tuple[CountedDates, Iterator[Doubt]]:
        plan = plan_scenes(own)
        plan.refuse_volumes("a change analysis")
        for name, path in rasters.items():
            if path is not None:
                _check_raster(name, path, plan)
        return count_dates(plan, levels, execution)

    with gdal_settings():
        with running("Counting", options) as execution:
            counted, chosen = until_settled(replace(request, reference=None), attempt)
            arrays = counted.summed_up(None, execution)
            of_levels = {level.name: counted.summed_up(level, execution) for level in levels}
        for name, write in (("change", _write_change_map), ("trajectory", _write_trajectory_map)):
            if (path := rasters[name]) is not None:
                with progress_bar(f"Drawing the {name} map", shown=options["progress"]) as advance:
                    write(path, arrays, counted.plan, Execution(progress=advance, inline=True))
    return _Analysed(
        arrays, of_levels, [*notes, *counted.notes, *chosen], _sources_of(counted.plan)
    )


def _check_raster(name: str, path: StrPath, plan: ScanPlan) -> None:
    if len(plan.scenes) > 1:
        raise InputError(
            f"A {name} map covers one raster or mosaic, but these maps are folders of separate "
            f"images. Drop --{name}-map."
        )
    check_output(path, f"{name}_map", _sources_of(plan))


def _sources_of(plan: ScanPlan) -> list[str]:
    return [*map(absolute, input_paths([plan.record()]))]


def _without_zones(plan: ScanPlan) -> Scene:
    (scene,) = plan.scenes
    return replace(scene, layers=tuple(own for own in scene.layers if own is not scene.zones))


def _changed_since(scene: Scene) -> InputError:
    return InputError(
        f"{scene.name} or a later date has changed since it was counted. Run the command again "
        "once the files are no longer being written."
    )


def _write_change_map(
    path: StrPath, arrays: ChangeArrays, plan: ScanPlan, execution: Execution
) -> None:
    counted, names = arrays.whole("pixels")[-1], list(map(arrays.legend.name, arrays.classes))
    palette, scene = change_palette(names, counted), _without_zones(plan)
    with write_output(path, "change_map", _sources_of(plan)) as draft:
        with open_class_map(draft, scene.image.grid, palette) as write:
            codes = TransitionCodes(tuple(arrays.classes), palette.nodata, block=BLOCK, write=write)
            (drawn,), _ = run_scan([scene], [codes], execution)
        if not np.array_equal(drawn[: counted.size], counted.ravel()):
            raise _changed_since(scene)


def _write_trajectory_map(
    path: StrPath, arrays: ChangeArrays, plan: ScanPlan, execution: Execution
) -> None:
    """A date stands as its year if it has one of its own, and otherwise as its number from 1."""
    scene, names = _without_zones(plan), list(plan.request.maps)
    values = years_in(names) or range(1, len(names) + 1)
    counted = arrays.whole("ever_changed_pixels" if len(names) > 2 else "gain_pixels").sum()
    with write_output(path, "trajectory_map", _sources_of(plan)) as draft:
        dates = dict(zip(values, names, strict=True))
        with open_trajectory_map(draft, scene.image.grid, NO_HISTORY, dates) as write:
            bands = HistoryBands(
                len(names),
                plan.request.rules.options["binary"],
                values=values,
                block=BLOCK,
                write=write,
            )
            (drawn,), _ = run_scan([scene], [bands], execution)
        if drawn != [counted]:
            raise _changed_since(scene)
