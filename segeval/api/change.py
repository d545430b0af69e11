"""`segeval.change`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np

from segeval.api import progress_bar, running
from segeval.arrays import Column
from segeval.checks.doubts import doubts_about
from segeval.checks.pair import Pair
from segeval.doubts import Doubt
from segeval.errors import InputError
from segeval.formats.gdal.access import gdal_settings
from segeval.formats.legends.levels import load_levels
from segeval.inputs.choices import until_settled
from segeval.inputs.keywords import parse_request
from segeval.inputs.plan import ScanPlan, plan_scenes
from segeval.inputs.records import record_run
from segeval.inputs.scene import Scene
from segeval.inputs.spec import Request
from segeval.inputs.vectors import zones_source
from segeval.kernels.histories import NO_HISTORY
from segeval.measures.confusion import Crosstabs, Transitions
from segeval.measures.histories import Followed, Histories, HistoryBands
from segeval.measures.pictures import TransitionCodes
from segeval.measures.rows import Rows, concat_rows, name_zones, suspect_class_notes
from segeval.measures.trajectories import TrajectorySizes
from segeval.model.levels import LegendLevel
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
from segeval.results.of_datasets import with_origin
from segeval.scan.execution import Execution
from segeval.scan.run import run_scan
from segeval.series.dates import beyond_first_notes, name_dates, years_in
from segeval.series.events import scored, sizes_by_date, steps_of
from segeval.series.steps import change_dataset
from segeval.series.summary import Regions, rank_trajectories, series_dataset
from segeval.stats.datasets import class_coords, noted, of_whole, with_levels
from segeval.text import distinct, listing

if TYPE_CHECKING:
    import xarray as xr

Step = tuple[int, int]
_CUT_SHORT = Note(
    "few trajectories",
    "The trajectories are so many and so small that only those that are surely the largest are "
    "listed.",
    "A coarser --legend-level has fewer.",
)


@takes(ChangeOptions)
def change(predicted: Any, **options: Unpack[ChangeOptions]) -> xr.Dataset:
    """Transitions between dates, each class's gain and loss, and the history of a longer series.

    Each step counts the pixels that have a class at both its dates, on the first date's grid. The
    series counts those that have one at every date. Mapped change holds the errors of the maps;
    `sample` and `estimate` correct for those. The ``predicted_`` options apply to every date.

    Args:
        predicted: The maps in order of time, as a list of paths or a dict by date. Or a folder of
            maps with their dates in their names, or one stack: a file or an array.

    Returns:
        Along ``step``, each pair of consecutive dates and then the first and the last: the
        matrices ``pixels`` and ``area_ha`` along ``before`` and ``after``; and along ``label``
        ``gain_ha``, ``loss_ha``, ``net_ha``, ``swap_ha``, ``before_ha`` and ``after_ha``, with
        ``gain_pixels`` and the like. Three dates or more add ``series_area_ha`` along ``date`` and
        ``label``; ``ever_changed_ha``, ``changed_once_ha``, ``returned_ha``, ``flicker_ha`` and
        ``left_out_ha``; and along ``rank`` the codes of the largest ``trajectory`` with
        ``trajectory_ha``. Hectares need a CRS. Zones add ``zone``, and the whole map's results are
        then ``gain_ha_whole`` and the like. A level adds ``gain_ha_at_level1`` and the like.
    """
    if options["by"] and options["zones"] is None:
        raise InputError("--by zone needs --zones FILE.")
    if options["bands"] is not None and options["predicted_band"] is not None:
        raise InputError("--bands and --predicted-band each choose the bands, so give only one.")
    notes: list[Note] = []
    dates, glob = name_dates(predicted, options, notes)
    request = parse_request({**options, "predicted_glob": glob}, None, dates)
    levels = load_levels(request.rules.legend, options["legend_level"])
    with gdal_settings():
        with running("Counting", options) as execution:
            scan = partial(_scan, levels=levels, execution=execution, options=options)
            counted, chosen = until_settled(replace(request, reference=None), scan)
            notes += [*counted.notes, *chosen]
            result = counted.dataset(None, execution, notes)
            of_levels = {level.name: counted.dataset(level, execution, notes) for level in levels}
        plan, whole = counted.plan, of_whole(result)
        if (path := options["change_map"]) is not None:
            with progress_bar("Drawing change", shown=options["progress"]) as advance:
                _write_change_map(path, whole, plan, advance)
        if (path := options["trajectory_map"]) is not None:
            with progress_bar("Drawing trajectories", shown=options["progress"]) as advance:
                _write_trajectory_map(path, whole, plan, advance)
    sources = _sources_of(plan)
    result = with_origin(with_levels(result, of_levels), "change", sources, zones_source(options))
    run = record_run(predicted, changed(ChangeOptions, options), sources)
    return noted(result, (), notes, dates=list(dates), run=run)


class _Counted(NamedTuple):
    """All that the scan found.

    Attributes:
        steps: Rows whose `map` is a position among `_steps`.
        of_series: For the classes and for each level, what followed them and what it found.
            Two dates have none.
    """

    plan: ScanPlan
    steps: Rows
    of_series: Mapping[LegendLevel | None, tuple[Histories, Followed]]
    notes: list[Note]

    def dataset(
        self, level: LegendLevel | None, execution: Execution, notes: list[Note]
    ) -> xr.Dataset:
        plan, dates = self.plan, list(self.plan.request.maps)
        rows, zones = name_zones(self.steps, plan)
        classes = tuple(sorted({*rows.classes, *plan.declared}))
        legend = level.legend if level else plan.legend_for(classes)

        def labelled(own: Rows) -> Rows:
            own = own.relabelled(classes, own.zones)
            if level is None:
                return own
            return Rows(level.regrouped(own.table, classes), level.groups(classes), own.zones)

        rows = labelled(rows)
        tables = {
            (dates[i], dates[j]): rows.table.where(rows.table["map"] == n)
            for n, (i, j) in enumerate(_steps(len(dates)))
        }
        result = change_dataset(tables, rows.classes, legend, zones)
        _check_scored(result)
        if not self.of_series:
            return result

        histories, followed = self.of_series[level]

        def recount(wanted: Column) -> TrajectorySizes:
            again: Followed = run_scan(plan.scenes, [replace(histories, wanted=wanted)], execution)[
                0
            ][0]
            return again.trajectories

        regions = Regions(rows.zones, zones)
        ranked = rank_trajectories(followed.trajectories, regions, recount)
        notes += [_CUT_SHORT] if ranked.is_cut_short else []
        by_date = labelled(
            sizes_by_date(followed.events, len(dates), is_binary=histories.is_binary)
        )
        coords = class_coords(rows.classes, legend) | {"date": dates}
        return result.assign(
            series_dataset(by_date, followed.events, ranked, regions, coords).data_vars
        )


def _steps(dates: int) -> tuple[Step, ...]:
    return distinct([*pairwise(range(dates)), (0, dates - 1)])


def _scan(
    request: Request, levels: Sequence[LegendLevel], execution: Execution, options: ChangeOptions
) -> tuple[_Counted, Iterator[Doubt]]:
    plan, dates = plan_scenes(request), len(request.maps)
    plan.refuse_volumes("a change analysis")
    for name, path in (
        ("change", options["change_map"]),
        ("trajectory", options["trajectory_map"]),
    ):
        if path is not None and len(plan.scenes) > 1:
            raise InputError(
                f"A {name} map covers one raster or mosaic, and these are many images."
            )
        if path is not None:
            check_output(path, f"{name}_map", _sources_of(plan))
    steps, is_binary = _steps(dates), plan.request.rules.options["binary"]
    of_series: dict[LegendLevel | None, tuple[Histories, Followed]] = {}
    if dates == 2:
        step = Transitions(None, earlier=0, later=1)
        (rows, *crosstabs), findings = run_scan(plan.scenes, [step, Crosstabs(step)], execution)
    else:
        most = execution.tuning.most_trajectories
        histories = [
            Histories(dates, is_binary, own, steps=steps, most=most) for own in (None, *levels)
        ]
        found, findings = run_scan(plan.scenes, histories, execution)
        of_series = {own.level: (own, each) for own, each in zip(histories, found, strict=True)}
        by_step = steps_of(found[0].events, dates)
        crosstabs = [
            replace(own, table=own.table.summed("map", "reference", "predicted")) for own in by_step
        ]
        keyed = (replace(own, table=own.table.with_keys(map=n)) for n, own in enumerate(by_step))
        rows = scored(concat_rows(list(keyed)), is_binary=is_binary)
    findings.refuse_unknown_codes(request.rules.preset)
    pairs = [Pair.of(plan, step, own) for step, own in zip(steps, crosstabs, strict=True)]
    notes = [*plan.notes, *findings.notes(), *suspect_class_notes(plan, rows.classes)]
    notes += beyond_first_notes(plan)
    return _Counted(plan, rows, of_series, notes), doubts_about(plan, pairs)


def _sources_of(plan: ScanPlan) -> list[str]:
    return [*map(absolute, input_paths([plan.record()]))]


def _check_scored(result: xr.Dataset) -> None:
    account = result["pixel_account"]
    if len(empty := account["step"][account.sel(reason="scored") == 0].values):
        raise InputError(
            f"No pixel has a class at both dates of {listing(empty)}. "
            "Check --ignore, --mask and --predicted-nodata."
        )


def _without_zones(plan: ScanPlan) -> Scene:
    (scene,) = plan.scenes
    return replace(scene, layers=tuple(own for own in scene.layers if own is not scene.zones))


def _changed_since(scene: Scene) -> InputError:
    return InputError(f"{scene.name} or a later date has changed since it was counted.")


def _write_change_map(
    path: StrPath, result: xr.Dataset, plan: ScanPlan, advance: Callable[[float, float], None]
) -> None:
    counted: Column = result["pixels"].values[-1]
    palette, scene = change_palette(result["name"].values.tolist(), counted), _without_zones(plan)
    with write_output(path, "change_map", _sources_of(plan)) as draft:
        with open_class_map(draft, scene.image.grid, palette) as write:
            codes = TransitionCodes(
                tuple(result["label"].values.tolist()), palette.nodata, block=BLOCK, write=write
            )
            (drawn,), _ = run_scan([scene], [codes], Execution(progress=advance, inline=True))
        if not np.array_equal(drawn[: counted.size], counted.ravel()):
            raise _changed_since(scene)


def _write_trajectory_map(
    path: StrPath, result: xr.Dataset, plan: ScanPlan, advance: Callable[[float, float], None]
) -> None:
    """A date stands as its year if it has one of its own, and otherwise as its number from 1."""
    scene, names = _without_zones(plan), list(plan.request.maps)
    values = years_in(names) or range(1, len(names) + 1)
    counted = result["ever_changed_pixels" if len(names) > 2 else "gain_pixels"].sum()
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
            (drawn,), _ = run_scan([scene], [bands], Execution(progress=advance, inline=True))
        if drawn != [counted]:
            raise _changed_since(scene)
