"""The public functions that write a result as a file."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Unpack

from segeval.errors import InputError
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
)
from segeval.output.files import write_output
from segeval.output.writers.sheets import write_tables
from segeval.paths import StrPath
from segeval.results import Result
from segeval.results.of_counts import Analysis, curves_result
from segeval.results.of_datasets import dataset_result, kind_of
from segeval.text import listing

if TYPE_CHECKING:
    import xarray as xr


def save(counts: Counts | ScoreCounts, path: StrPath) -> None:
    """Write counts or score counts as NetCDF, whole or not at all, and never over an input."""
    from segeval.storage.saved_run import to_bytes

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
def layer(result: Counts | xr.Dataset, path: StrPath, **options: Unpack[LayerOptions]) -> None:
    """Write a GeoPackage of zones, tiles or sample points, each with its results as fields.

    Each map, or each step of change, gets a layer. A class's fields end in its code. Tiles with
    no scored pixel are left out. It needs the ``vector`` extra. The options are for `Counts`,
    whose units are by default the zones if there are any, and else the tiles.

    Args:
        result: From `count` or `load`; from `estimate`, for its zones and its points; or from
            `change` with zones. The zones' file must still be where it was.
        path: A ``.gpkg`` file. Of existing ones, only an earlier layer is replaced.
    """
    if isinstance(result, Counts):
        warn(write_layer(Analysis.of(data_of(result), options), path))
    elif kind_of(result) in ("estimate", "change"):
        _refuse_options(changed(LayerOptions, options))
        warn(write_layer(dataset_result(result), path))
    else:
        raise InputError("A layer takes the result of count, estimate or change.")


def write_layer(subject: Analysis | Result, path: StrPath) -> list[Note]:
    """Return any notes on what the layer has no room for."""
    from segeval.inputs.vectors import recorded_zones
    from segeval.output.writers.vectors import write_result_layers

    if isinstance(subject, Result):
        return write_result_layers(subject, path)
    layout, by = subject.data.layout, subject.options["by"]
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
    from segeval.output.report.of_counts import counts_report
    from segeval.output.report.of_others import change_report, estimate_report, scores_report

    if isinstance(subject, Analysis):
        page, sources = counts_report(subject), list(input_paths(subject.data.all_runs))
        if photos := subject.options["photos"]:
            sources.append(os.fspath(photos))
    elif isinstance(subject, ScoreData):
        page, sources = scores_report(subject), list(input_paths(subject.runs))
    else:
        page = change_report(subject) if subject.kind == "change" else estimate_report(subject)
        sources = list(subject.sources)
    with write_output(path, "report", sources) as draft:
        draft.write_text(page.as_html(), encoding="utf-8")


def _refuse_options(given: Mapping[str, object]) -> None:
    if given:
        raise InputError(f"{listing(given)} applies to Counts only.")
