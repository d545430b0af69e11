"""The public functions that write a result as a file."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np

from segeval.api import progress_bar
from segeval.errors import InputError
from segeval.formats.gdal.access import gdal_settings
from segeval.inputs.records import reopen, run_of
from segeval.measures.pictures import ErrorCodes
from segeval.model.counts import Counts, data_of
from segeval.model.data import CountData
from segeval.model.provenance import Run, input_paths
from segeval.model.scores import ScoreCounts, ScoreData, score_data_of
from segeval.notes import Note, warn
from segeval.options import changed, declared, takes
from segeval.options.analysis import (
    LayerOptions,
    MetricChoice,
    ReportOptions,
    TablesOptions,
    Weighting,
)
from segeval.output.files import write_output
from segeval.output.writers.geotiff import (
    BLOCK,
    ErrorLegend,
    cut_error_map,
    open_class_map,
    write_tile_map,
)
from segeval.output.writers.sheets import write_tables
from segeval.paths import StrPath, shown
from segeval.results import Result
from segeval.results.of_counts import Analysis, curves_result
from segeval.scan.execution import Execution
from segeval.scan.run import run_scan
from segeval.stats.metrics import metric_values, weight_for
from segeval.stats.registry import WITH_INTERVALS, metric_names
from segeval.text import listing

if TYPE_CHECKING:
    import xarray as xr

_MOST_BANDS = 1000


def save(counts: Counts | ScoreCounts, path: StrPath) -> None:
    """Write counts or score counts as NetCDF, whole or not at all, and never over an input."""
    from segeval.saved_run import to_bytes

    data: CountData | ScoreData
    runs: Sequence[Run]
    if isinstance(counts, Counts):
        data = data_of(counts, allow_empty=True)
        runs = data.all_runs
    elif isinstance(counts, ScoreCounts):
        data = score_data_of(counts)
        runs = data.runs
    else:
        raise InputError(f"Only Counts and ScoreCounts can be saved, not {type(counts).__name__}.")
    with write_output(path, "save", input_paths(runs)) as draft:
        draft.write_bytes(to_bytes(data, path))


@takes(TablesOptions)
def tables(
    result: Counts | ScoreCounts | xr.Dataset, path: StrPath, **options: Unpack[TablesOptions]
) -> None:
    """Write every table of a result, unrounded. An estimate's first is Olofsson's.

    The options are for `Counts`, but `by` is for `ScoreCounts` too.

    Args:
        result: From `count`, `count_scores`, `estimate`, `sample`, `change` or `load`.
        path: An ``.xlsx`` workbook, or a new folder for a CSV file of each table.
    """
    from segeval.results.of_datasets import dataset_result

    if isinstance(result, Counts):
        found = Analysis.of(data_of(result), options).everything(options["by"])
    elif isinstance(result, ScoreCounts):
        _refuse_options(changed(TablesOptions, {**options, "by": None}))
        found = curves_result(score_data_of(result), options["by"])
    else:
        _refuse_options(changed(TablesOptions, options))
        found = dataset_result(result)
    write_tables(found, path)


@takes(LayerOptions)
def layer(
    result: Counts | xr.Dataset,
    path: StrPath,
    *,
    zones: str | None = None,
    **options: Unpack[LayerOptions],
) -> None:
    """Write a GeoPackage of zones, tiles or sample points, each with its results as fields.

    Each map, or each step of change, gets a layer. A class's fields end in its code. Tiles with
    no scored pixel are left out. It needs the ``vector`` extra. The options are for `Counts`,
    whose units are by default the zones if there are any, and else the tiles.

    Args:
        result: From `count` or `load`; from `estimate`, for its zones and its points; or from
            `change` with zones. The zones' file must still be where it was.
        path: A ``.gpkg`` file. Of existing ones, only an earlier layer is replaced.
        zones: For a dataset, the zones' URL if that has a token or a password, which no dataset
            keeps.
    """
    from segeval.results.of_datasets import dataset_result, kind_of

    if isinstance(result, Counts):
        if zones is not None:
            raise InputError("Counts know their own zones. zones= is for a dataset.")
        warn(write_layer(Analysis.of(data_of(result), options), path))
    elif kind_of(result) in ("estimate", "change"):
        _refuse_options(changed(LayerOptions, options))
        warn(write_layer(_with_zones(dataset_result(result), zones), path))
    else:
        raise InputError("A layer takes the result of count, estimate or change.")


def _with_zones(result: Result, url: str | None) -> Result:
    if url is None:
        return result
    if result.zones is None or shown(url) != result.zones.data:
        raise InputError(f"This result was not made with the zones {shown(url)}.")
    return replace(result, zones=replace(result.zones, data=url))


def write_layer(subject: Analysis | Result, path: StrPath) -> list[Note]:
    """Return any notes on what the layer has no room for."""
    from segeval.inputs.vectors import recorded_zones
    from segeval.output.writers.vectors import write_result_layers

    if isinstance(subject, Result):
        return write_result_layers(subject, path)
    layout, by = subject.data.layout, subject.options["by"]
    if layout.has_volumes:
        raise InputError("--layer has no meaning for volumes, which have no outline on a map.")
    result = subject.everything(
        by or ("zone" if layout.zones else "tile" if layout.tile else "image")
    )
    return write_result_layers(replace(result, zones=recorded_zones(subject.data.runs)), path)


@takes(ReportOptions)
def report(
    result: Counts | ScoreCounts | xr.Dataset, path: StrPath, **options: Unpack[ReportOptions]
) -> None:
    """Write every result as one HTML file that loads nothing from the network.

    Notes go into the report, and are not warned of. The worst tiles or images are pictured if the
    rasters are still as they were counted. The options are for `Counts`, but `metric` and
    `metrics` are for an estimate too.

    Args:
        result: From `count`, `count_scores`, `estimate`, `change`, `load` or `Counts.from_matrix`.
        path: The file to write.
    """
    from segeval.results.of_datasets import dataset_result, kind_of

    if isinstance(result, Counts):
        write_report(Analysis.of(data_of(result), options), path)
        return
    subject: ScoreData | Result
    idle = list(changed(ReportOptions, options))
    if isinstance(result, ScoreCounts):
        subject = score_data_of(result)
    elif kind_of(result) == "change":
        subject = dataset_result(result)
    elif kind_of(result) == "estimate":
        subject = dataset_result(result).with_choice(options["metric"], options["metrics"])
        idle = [name for name in idle if name not in declared(MetricChoice)]
    else:
        raise InputError(
            "A report takes the result of count, count_scores, estimate or change, "
            f"not this {type(result).__name__}."
        )
    if idle:
        text = f"{listing(idle)} has no effect on this report, as it applies to Counts only."
        warn([Note("no effect", text)])
    write_report(subject, path)


def write_report(subject: Analysis | ScoreData | Result, path: StrPath) -> None:
    if isinstance(subject, Analysis):
        from segeval.output.report.of_counts import counts_report

        with gdal_settings():
            page, sources = counts_report(subject), list(input_paths(subject.data.all_runs))
        if photos := subject.options["photos"]:
            sources.append(os.fspath(photos))
    else:
        from segeval.output.report.of_others import change_report, estimate_report, scores_report

        if isinstance(subject, ScoreData):
            page, sources = scores_report(subject), list(input_paths(subject.runs))
        else:
            page = change_report(subject) if subject.kind == "change" else estimate_report(subject)
            sources = list(subject.sources)
    with write_output(path, "report", sources) as draft:
        draft.write_text(page.as_html(), encoding="utf-8")


def _refuse_options(given: Mapping[str, object]) -> None:
    if given:
        raise InputError(f"{listing(given)} applies to Counts only.")


def error_map(
    counts: Counts, path: StrPath, *, map: str | None = None, progress: bool = False
) -> None:
    """Read the rasters again, and write where the map is right and what it confused.

    Each pair of classes that occurs in any of the maps has a code, a colour and a name, and 0 is
    not scored. Where the pairs outnumber the palette, 1 is right and 2 is wrong.

    Args:
        counts: Counts from one scan of files, which must still be as they were.
        path: A GeoTIFF, whose class names go beside it in an ``.aux.xml``. For many images,
            a new folder, which gets a PNG for each and a ``legend.csv``. A mosaic takes either.
        map: Which map, if there are several. By default the first.
        progress: Show a progress bar on standard error.
    """
    data = data_of(counts)
    position = data.map_position(map)
    with gdal_settings(), progress_bar("Drawing errors", shown=progress) as advance:
        run, layer = run_of(data, position)
        plan = reopen(data, run)
        plan.refuse_volumes("--error-map")
        data.spatial.refuse("--error-map", ["multilabel"])
        scenes, files = plan.scenes, plan.scenes[0].image.files
        folder = plan.many or bool(files and Path(path).suffix.lower() not in (".tif", ".tiff"))
        legend = ErrorLegend.of(data, palette_size=256 if folder else 65_536)
        drawn = np.zeros(len(legend.names), np.int64)

        def advance_within(scene: int, done: float, tasks: float) -> None:
            advance(scene + done / tasks, len(scenes))

        kind = "error_folder" if folder else "error_map"
        with write_output(path, kind, input_paths(data.all_runs)) as draft:
            for number, scene in enumerate(scenes):
                name = ".whole.tif" if files else f"{data.layout.image_names[number]}.png"
                file = draft / name if folder else draft
                file.parent.mkdir(parents=True, exist_ok=True)
                with open_class_map(file, scene.image.grid, legend.palette) as write:
                    codes = ErrorCodes(layer, data.classes, legend.codes, block=BLOCK, write=write)
                    inline = Execution(progress=partial(advance_within, number), inline=True)
                    drawn += run_scan([scene], [codes], inline)[0][0]
            if folder and files:
                windows = dict(zip(data.layout.image_names, (at for _, at in files), strict=True))
                cut_error_map(file, scenes[0].image.grid, legend.palette, windows)
            if folder:
                legend.write_csv(draft / "legend.csv")
            if (drawn != legend.pixels(data.matrix(position)))[1:].any():
                raise scenes[0].changed_error()


@takes(Weighting)
def tile_map(
    counts: Counts, path: StrPath, *, map: str | None = None, **options: Unpack[Weighting]
) -> None:
    """Write a GeoTIFF over the scene, with a pixel for each tile and a named band for each metric.

    The bands are the overall metrics, the scored pixels, and then each class's metrics, unless
    that would make over 1,000. Use `Counts.merge_tiles` first for larger tiles.

    Args:
        counts: Counts of one scene or mosaic.
        path: The file to write.
        map: Which map, if there are several. By default the first.
    """
    data = data_of(counts)
    if len(data.layout.images) > 1:
        raise InputError(
            "A tile map covers one scene. For many images, use --by tile with CSV or JSON."
        )
    units = data.layout.units("tile")
    weight = weight_for(data, options["weight"])
    overall, per_class = metric_values(data, data.map_position(map), 0, units, weight=weight)
    bands = {name: overall[name] for name in (*metric_names(overall, WITH_INTERVALS), "scored")}
    class_metrics = metric_names(per_class, WITH_INTERVALS)
    if len(bands) + len(class_metrics) * len(data.classes) <= _MOST_BANDS:
        for name in class_metrics:
            for k, code in enumerate(data.classes):
                bands[f"{name}_{code}"] = per_class[name][:, k]
    grids = {name: values.reshape(units.shapes[0]) for name, values in bands.items()}
    with write_output(path, "tile_map", input_paths(data.all_runs)) as draft, gdal_settings():
        write_tile_map(draft, data.layout.images[0].grid, units.side, grids)
