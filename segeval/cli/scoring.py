"""The four verbs that score maps against a reference. They share their options and their steps."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from segeval.cli.inputs import get_counts, maps_and_models
from segeval.cli.outputs import emit, print_notes, stop_if_failed, write_files
from segeval.cli.verb import flag_of, verb
from segeval.options import OptionError, changed, declared, filled
from segeval.options.analysis import (
    ByUnit,
    Gate,
    ReportOptions,
    Rescaling,
    ScoringOptions,
    check_rescaling,
)
from segeval.options.command import (
    EachMap,
    LayerFile,
    Printing,
    RasterFiles,
    ReportAsOutput,
    ReportFile,
    SavedRunFile,
    TablesFile,
)
from segeval.options.reading import CountOptions, ScoresBeside
from segeval.text import as_flag, listing

if TYPE_CHECKING:
    from segeval.results import Result
    from segeval.results.of_counts import Analysis


class _Scoring(CountOptions, EachMap, ScoresBeside, ByUnit, ReportOptions, Gate): ...


class _Files(TablesFile, LayerFile, SavedRunFile, RasterFiles): ...


class PrintedFlags(_Scoring, Printing, ReportFile, _Files): ...


class EvaluateFlags(PrintedFlags, Rescaling): ...


class ReportFlags(_Scoring, ReportAsOutput, _Files): ...


_MAPS = click.Argument(["predicted"], nargs=-1)
# The options that a verb's own tables do not follow, and the flags whose output does.
_OF_THE_SPREAD = {
    **dict.fromkeys(["extents", "min_gini", "min_scored"], ("report",)),
    "grains": ("report", "save"),
}
_OF_A_COMPARISON = {"baseline": ("report", "layer")}
_OF_OTHER_TABLES = {
    "by": ("layer",),
    "union": ("report", "save"),
    "legend_level": ("report", "layer"),
}
_OF_INTERVALS = dict.fromkeys(["block", "interval"], ("models", "report", "layer"))


@verb(
    EvaluateFlags,
    _MAPS,
    lead=(
        *("reference", "legend", "ignore", "zones", "zone_field", "by", "instances", "distances"),
        *("report", "tables", "save", "format", "percent", "full"),
    ),
    examples=(
        "map.tif --reference ref.tif --legend legend.csv --report report.html",
        "unet/ segformer/ --reference masks/ --ignore 255 --metric mean_iou",
    ),
)
def evaluate(predicted: Sequence[str], flags: EvaluateFlags) -> None:
    """Score maps against a reference.

    PREDICTED are rasters or folders of masks, or saved runs. Several are ranked.
    """
    _refuse_idle(flags, _OF_THE_SPREAD | _OF_A_COMPARISON)
    check_rescaling(flags)
    files = [as_flag(name) for name in ("report", "tile_map", "layer") if flags.get(name)]
    as_counted = f"--prevalence does not apply to {listing(files)}, which is as counted."
    notes = [as_counted] if flags["prevalence"] and files else []
    result = _scored(predicted, flags, lambda own: own.evaluation(flags["by"]).with_notes(notes))
    emit(result, flags)


@verb(
    PrintedFlags,
    _MAPS,
    lead=(
        *("reference", "legend", "ignore", "metric", "zones", "zone_field", "group", "extents"),
        *("tile_map", "report", "format", "full"),
    ),
    examples=(
        "map.tif --reference ref.tif --tile-map tiles.tif",
        "unet/ --reference masks/ --ignore 255 --group cities.csv --metric mean_iou",
    ),
)
def reproducibility(predicted: Sequence[str], flags: PrintedFlags) -> None:
    """Say how steady a score is from place to place, and where it fails.

    PREDICTED are rasters or folders of masks, or saved runs.
    """
    _refuse_idle(flags, {**_OF_A_COMPARISON, **_OF_INTERVALS, **_OF_OTHER_TABLES})
    emit(_scored(predicted, flags, lambda own: own.spread(flags["grains"])), flags)


@verb(
    PrintedFlags,
    click.Argument(["predicted"], nargs=-1, metavar="BASELINE OTHER..."),
    lead=(
        *("reference", "legend", "ignore", "metric", "instances", "distances", "models"),
        *("fail_if", "report", "format", "percent", "full"),
    ),
    examples=(
        "unet/ segformer/ --reference masks/ --ignore 255 --metric mean_iou",
        "old.nc new.nc --fail-if 'mean_iou<-0.005'",
    ),
)
def compare(predicted: Sequence[str], flags: PrintedFlags) -> None:
    """Test whether maps differ from a baseline.

    The maps are rasters or folders of masks, or saved runs that saw the same reference. To
    compare training recipes and not single maps, name the runs of each with --model.
    """
    _refuse_idle(flags, _OF_THE_SPREAD)
    if len(predicted) == 1 and flags["reference"] and not flags["models"]:
        raise OptionError("A comparison needs two or more maps.")
    if flags["by"] and flags["models"]:
        raise OptionError(
            "--by compares single maps, and --model their means. Drop one, or use segeval evaluate."
        )
    emit(_scored(predicted, flags, lambda own: own.comparison(flags["by"])), flags)


@verb(
    ReportFlags,
    _MAPS,
    lead=("report", "reference", "legend", "ignore", "metric", "photos"),
    examples=(
        "map.tif --reference ref.tif --legend legend.csv --output report.html",
        "old.nc new.nc --metric mean_iou --output report.html",
    ),
)
def report(predicted: Sequence[str], flags: ReportFlags) -> None:
    """Write one HTML file with every result.

    PREDICTED are rasters or folders of masks, or saved runs.
    """
    _refuse_idle(flags, {"by": ("tables", "layer")})

    def for_the_tables(analysis: Analysis) -> Result:
        if not (flags["tables"] or flags["layer"]):
            return analysis.ranking()
        return analysis.everything(flags["by"] or ("zone" if analysis.data.layout.zones else None))

    result = _scored(predicted, flags, for_the_tables)
    print_notes(result.notes)
    stop_if_failed(result)


def _scored(
    predicted: Sequence[str], flags: Mapping[str, Any], analyse: Callable[[Analysis], Result]
) -> Result:
    """Count, analyse, apply the gate, and write the files."""
    from segeval.model.counts import data_of
    from segeval.output.gate import with_gate
    from segeval.results.of_counts import Analysis

    maps, models = maps_and_models(predicted, flags)
    flags = {**flags, "models": models}
    counts = get_counts(maps, filled(ScoringOptions, flags), flags)
    analysis = Analysis.of(data_of(counts), flags)
    analysis.check_options()
    return write_files(with_gate(analyse(analysis), flags, analysis.data), flags, analysis)


def _refuse_idle(flags: Mapping[str, object], only_with: Mapping[str, Sequence[str]]) -> None:
    given, options = changed(EvaluateFlags, flags), declared(EvaluateFlags)
    for name, others in only_with.items():
        if name in given and given.keys().isdisjoint(others):
            needed = " or ".join(flag_of(other, options[other]) for other in others)
            raise OptionError(f"{as_flag(name)} would change nothing here without {needed}.")
