"""The verbs that work from scores, from samples, from dates, or from a typed matrix."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

import segeval
from segeval.cli.inputs import get_scores, with_own_options
from segeval.cli.outputs import check_outputs, emit, write_files
from segeval.cli.verb import verb
from segeval.options import OptionError, changed, filled
from segeval.options.analysis import ByUnit, Gate, IntervalKind, MetricChoice
from segeval.options.command import (
    EachMap,
    LayerFile,
    MatrixRows,
    Printing,
    PrintingAmounts,
    PrintingFacts,
    ReportFile,
    SavedRunFile,
    TablesFile,
)
from segeval.options.reading import ChangeOptions, FileOptions, Running, ScoreOptions
from segeval.options.sampling import EstimateOptions, SampleOptions, StrataSizes
from segeval.paths import split_member


class _Outputs(Printing, ReportFile, TablesFile): ...


class CurvesFlags(ScoreOptions, EachMap, ByUnit, Gate, _Outputs, SavedRunFile): ...


class SampleFlags(SampleOptions, Printing, TablesFile): ...


class EstimateFlags(EstimateOptions, EachMap, MetricChoice, Gate, _Outputs, LayerFile): ...


class ChangeFlags(ChangeOptions, EachMap, PrintingAmounts, ReportFile, TablesFile, LayerFile): ...


class _OfASample(StrataSizes, IntervalKind): ...


class MatrixFlags(MatrixRows, _OfASample, MetricChoice, Gate, _Outputs): ...


class InspectFlags(FileOptions, EachMap, Running, PrintingFacts): ...


@verb(
    CurvesFlags,
    click.Argument(["source"], metavar="SCORES", required=False),
    lead=("reference", "positive", "logits", "ignore", "report", "format"),
    examples=(
        "probabilities.tif --reference ref.tif --positive 5",
        "probabilities.tif --reference ref.tif --positive 5 --report curves.html",
    ),
)
def curves(source: str | None, flags: CurvesFlags) -> None:
    """Give precision-recall curves, AUPRC and the best thresholds.

    SCORES is a raster or folder with one band for a positive class or a band for each class, or
    a run that this verb saved.
    """
    from segeval.model.scores import score_data_of
    from segeval.output.gate import with_gate
    from segeval.results.of_counts import curves_result

    if not (source or flags["pairs"]):
        raise OptionError("Missing argument 'SCORES'.")
    data = score_data_of(get_scores([source] if source else [], flags))
    result = with_gate(curves_result(data, flags["by"]), flags, data)
    emit(write_files(result, flags, data), flags)


@verb(
    SampleFlags,
    click.Argument(["predicted"], metavar="MAP"),
    lead=(
        "output",
        "size",
        "target_se",
        "expected_accuracy",
        "min_per_stratum",
        "legend",
        "mask",
        "blind",
        "seed",
    ),
    examples=(
        "map.tif --target-se 0.015 --expected-accuracy 0.85",
        "map.tif --size 600 --legend legend.csv --blind --output points.gpkg",
    ),
)
def sample(predicted: str, flags: SampleFlags) -> None:
    """Size and draw a sample of points to label.

    MAP is a raster, or a folder of its tiles. Its classes are the strata, within any --zones.
    Once the points' field 'reference' is filled in, segeval estimate reads the file as it is.
    """
    from segeval.results.of_datasets import dataset_result

    for name in ("blind", "field"):
        if flags.get(name) and not flags["output"]:
            raise OptionError(f"--{name} is about the file of points, so it needs --output.")
    check_outputs([predicted], flags)
    result = dataset_result(segeval.sample(predicted, **filled(SampleOptions, flags)))
    result = replace(result, sample=result.sample._replace(output=flags["output"]))
    emit(write_files(result, flags), flags)


@verb(
    EstimateFlags,
    click.Argument(["predicted"], nargs=-1),
    lead=(
        *("samples", "field", "crs", "legend", "strata", "zones", "zone_field"),
        *("tables", "report", "format", "percent", "full"),
    ),
    examples=(
        "map.tif --samples labelled.csv --field reference --tables accuracy.xlsx",
        "2018.tif 2019.tif --samples both.csv --field y2018,y2019",
    ),
)
def estimate(predicted: Sequence[str], flags: EstimateFlags) -> None:
    """Estimate accuracy and class areas from a sample of points.

    PREDICTED is the map, or a folder of its tiles. By default its classes are the strata.
    The population is what it maps, so an ignored code in it is left out like its nodata.
    Any further maps are compared with it on the same points. With a column of --field for each
    they are dates, and may also be a folder of years or a stack.
    """
    from segeval.inputs.vectors import zones_source
    from segeval.output.gate import with_gate
    from segeval.results.of_datasets import dataset_result

    if flags["field"] is None and flags["interpreters"] is None:
        raise OptionError("Missing option '--field'. It names the column of the points' labels.")
    if bool(predicted) != (flags["predicted_field"] is None):
        raise OptionError("Give the map as PREDICTED, or its classes with --predicted-field.")
    check_outputs(predicted, flags)
    maps = with_own_options(predicted, flags) or None
    result = dataset_result(segeval.estimate(predicted=maps, **filled(EstimateOptions, flags)))
    result = replace(result, zones=zones_source(flags))  # a dataset keeps no URL's secrets
    result = with_gate(result.with_choice(flags["metric"], flags["metrics"]), flags)
    emit(write_files(result, flags), flags)


@verb(
    ChangeFlags,
    click.Argument(["predicted"], nargs=-1, required=True, metavar="MAP..."),
    lead=(
        "legend",
        "zones",
        "zone_field",
        "change_map",
        "trajectory_map",
        "tables",
        "report",
        "format",
        "full",
    ),
    examples=(
        "2013.tif 2022.tif --legend legend.csv --change-map change.tif",
        "years/ --legend legend.csv --trajectory-map trajectories.tif --report series.html",
    ),
)
def change(predicted: Sequence[str], flags: ChangeFlags) -> None:
    """Give change between dates, and the areas and trajectories of a series.

    The maps are in order of time. Or give a folder of maps with their years in their names, one
    stack, or a NetCDF file. The --predicted- flags apply to every date, and --for to one. A pixel
    with an ignored code is left out.
    """
    from segeval.api.change import change_as_result

    if flags["layer"] and not flags["zones"]:
        raise OptionError("A layer of change holds its zones, so --layer needs --zones FILE.")
    check_outputs(predicted, flags)
    maps, options = with_own_options(predicted, flags), filled(ChangeOptions, flags)
    result = change_as_result(maps, options, with_record=flags["report"] is not None)
    emit(write_files(result, flags), flags)


@verb(
    MatrixFlags,
    click.Argument(["table"]),
    lead=("rows", "strata_sizes", "hectares_per_unit", "format", "percent", "full"),
    examples=(
        "matrix.csv --rows predicted",
        "matrix.csv --rows predicted --strata-sizes 200000,150000 --hectares-per-unit 0.09",
    ),
)
def matrix(table: str, flags: MatrixFlags) -> None:
    """Give every metric of a typed confusion matrix.

    TABLE is text or a workbook, with a matrix or a list of pairs. With --strata-sizes it is a
    sample, stratified by predicted class, and sizes follow the table's order of predicted classes.
    """
    from segeval.formats.matrices import read_matrix
    from segeval.model.counts import matrix_data
    from segeval.output.gate import with_gate
    from segeval.results.of_counts import Analysis
    from segeval.results.of_datasets import dataset_result

    options = changed(_OfASample, flags)
    if options and "strata_sizes" not in options:
        raise OptionError(
            "--hectares-per-unit, --fpc, --confidence and --interval go with --strata-sizes."
        )
    check_outputs([table], flags)
    typed = read_matrix(table, flags["rows"])
    data = matrix_data(typed.cells, flags["rows"], typed.codes, typed.names)
    data = replace(data.renamed(Path(split_member(table)[0]).stem), notes=tuple(typed.notes))
    if not options:
        analysis = Analysis.of(data, flags)
        emit(write_files(with_gate(analysis.evaluation(), flags), flags, analysis), flags)
        return
    if isinstance(sizes := options["strata_sizes"], list):
        mapped = data.matrix().sum(axis=0)
        in_use = [code for code in typed.codes if mapped[data.classes.index(code)]]
        for codes in (in_use, typed.codes):  # in the table's order, which may not ascend
            if len(sizes) == len(codes):
                options["strata_sizes"] = dict(zip(codes, sizes, strict=True))
    result = dataset_result(segeval.estimate(samples=segeval.Counts(data), **options))
    result = with_gate(result.with_choice(flags["metric"], flags["metrics"]), flags)
    emit(write_files(result, flags), flags)


@verb(
    InspectFlags,
    click.Argument(["files"], nargs=-1, required=True, metavar="FILE..."),
    lead=("legend", "format"),
    examples=("map.tif", "masks/ unet/"),
)
def inspect(files: Sequence[str], flags: InspectFlags) -> None:
    """Show the grid, nodata and classes of files or folders.

    Of two inputs the first is taken as the reference, to show how they would be paired and aligned,
    and whether the second seems to be a few pixels out of place.
    """
    from segeval.api import running
    from segeval.results.inspection import describe_inputs

    sources = with_own_options(files, flags)
    with running("Reading", flags) as execution:
        inspection = describe_inputs(sources, changed(FileOptions, flags), execution)
    emit(inspection, flags)
