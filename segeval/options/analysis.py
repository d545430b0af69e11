"""The options that say what is made of counts."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict

from segeval.options import Limits, Option, OptionError, Section, parsers
from segeval.options.reading import CountOptions, LegendLevels, ScanOptions, ScoresBeside
from segeval.paths import StrPath

Average = Literal["pixels", "images"]
By = Literal["tile", "image", "zone", "group"]
Interval = Literal["adjusted", "wald"]
JackknifeBlock = int | Literal["image", "zone", "group"]
Models = Mapping[str, str | Sequence[str]]
Weight = Literal["pixels", "area"]


class Weighting(TypedDict, total=False):
    weight: Annotated[
        Weight | None,
        Option(
            Section.METRICS,
            "Count pixels, or their ground area.",
            by_default="area if the pixels' areas vary by over 1%",
        ),
    ]


class Averaging(TypedDict, total=False):
    average: Annotated[
        Average | None,
        Option(
            Section.METRICS,
            "Pool each class's pixels, or average its score over the images in which either side "
            "has it.",
            by_default="images for volumes, and else pixels",
        ),
    ]


class Rescaling(TypedDict, total=False):
    prevalence: Annotated[
        Any,
        Option(
            Section.METRICS,
            "Give the metrics as they would be if the classes had these shares.",
            "equal|CODE=SHARE,...",
            parsers.shares,
            more="Each class keeps its error rates. The shares are a dict by code, the word "
            "'equal', or the counts of another scene.",
        ),
    ]


class MetricChoice(TypedDict, total=False):
    metric: Annotated[
        str | None,
        Option(
            Section.METRICS,
            "The metric to judge and rank maps and places by, such as mean_iou or iou:Car.",
            "NAME",
            by_default="mice, or to rank binary masks the foreground's iou",
        ),
    ]
    metrics: Annotated[
        str | Iterable[str] | None,
        Option(
            Section.METRICS,
            "The metrics to show in tables, such as mice,iou.",
            "NAME,NAME,...",
            more="A class metric with no class gives a column for each class.",
        ),
    ]


class Gate(TypedDict, total=False):
    fail_if: Annotated[
        str | Sequence[str] | None,
        Option(
            Section.METRICS,
            "Fail, with exit code 3, if this holds or the metric is undefined. In compare it is "
            "of the difference, as in 'mean_iou<-0.005'. It may be repeated.",
            "'METRIC<NUMBER'",
            more="Python raises nothing, and lists them in the result's `failures`.",
            repeats=True,
        ),
    ]


class ByUnit(TypedDict, total=False):
    by: Annotated[By | None, Option(Section.PLACES, "Also score each of these apart.")]


class Confidence(TypedDict, total=False):
    confidence: Annotated[
        float,
        Option(
            Section.TESTS,
            "The level of intervals and margins.",
            "LEVEL",
            limits=Limits(0, 1, open=True),
            default=0.95,
        ),
    ]


class IntervalKind(Confidence, total=False):
    interval: Annotated[
        Interval,
        Option(
            Section.TESTS,
            "Intervals that hold for rare classes too, or symmetric ones.",
            default="adjusted",
            more="Many reporting rules prescribe the symmetric ones, which are too narrow for "
            "rare classes.",
        ),
    ]


class Testing(Weighting, Averaging, IntervalKind, total=False):
    block: Annotated[
        JackknifeBlock | None,
        Option(
            Section.TESTS,
            "What intervals treat as independent: squares of N pixels, images, zones or groups.",
            "N|image|zone|group",
            parsers.number_or("image", "zone", "group"),
            by_default="groups, images or squares, allowing for neighbours that are alike",
            more="That is groups if there are ten, else images if there are ten, and else the "
            "largest merged tiles of which 30 have scored pixels.",
        ),
    ]


class Baseline(TypedDict, total=False):
    baseline: Annotated[
        str | None,
        Option(
            Section.TESTS,
            "The map or the model to compare the others with.",
            "MAP",
            by_default="the first",
        ),
    ]


class TrainingRuns(TypedDict, total=False):
    models: Annotated[
        Models | None,
        Option(
            Section.TESTS,
            "Treat some maps as training runs of one model, as in unet='runs/unet_*'. Name each "
            "model once.",
            "NAME=GLOB",
            parsers.named_pattern,
            more="It is a dict with a list of maps, or a pattern, under each model's name.",
            flag="model",
            repeats=True,
        ),
    ]


class Places(TypedDict, total=False):
    """Which places the spread of a score is over."""

    extents: Annotated[
        int | Iterable[int] | None,
        Option(
            Section.SPREAD,
            "The tile sizes to try, in pixels.",
            "N,N,...",
            parsers.whole_numbers,
            more="Each is a multiple of the counts' tile. By default that tile is doubled while "
            "ten tiles remain.",
        ),
    ]
    min_gini: Annotated[
        float | None,
        Option(
            Section.SPREAD,
            "Leave a place out of the spread if it is nearly one class: if its Gini impurity is "
            "below this.",
            "G",
            limits=Limits(0, 1),
            by_default="only for MICE, ICE, kappa and MCC, at 0.1 or half the whole map's if less",
            more="The Gini impurity is 1 − Σπ², over the classes' shares π.",
        ),
    ]
    min_scored: Annotated[
        float | None,
        Option(
            Section.SPREAD,
            "Leave a tile out of the spread if less of it is scored.",
            "SHARE",
            limits=Limits(0, 1),
            by_default="0.25, though 100 pixels are enough except for MICE, ICE, kappa and MCC",
        ),
    ]


class Imagery(TypedDict, total=False):
    photos: Annotated[
        StrPath | None,
        Option(Section.OUTPUT, "Imagery to show under the report's worst places.", "FOLDER|FILE"),
    ]


class MetricsOptions(Weighting, Averaging, Rescaling): ...


class IntervalOptions(Testing, TrainingRuns): ...


class LeaderboardOptions(MetricChoice, IntervalOptions): ...


class SpreadOptions(Places, Weighting, Averaging, Confidence, TrainingRuns, MetricChoice): ...


class LayerOptions(ByUnit, Baseline, Testing, LegendLevels): ...


class TablesOptions(LayerOptions, MetricChoice): ...


class ReportOptions(Baseline, Places, IntervalOptions, MetricChoice, LegendLevels, Imagery): ...


class AnalysisOptions(ReportOptions, ByUnit, Rescaling): ...


class EvaluateOptions(
    ScanOptions, ScoresBeside, ByUnit, LeaderboardOptions, LegendLevels, Rescaling, Gate
): ...


class ScoringOptions(CountOptions, ScoresBeside, AnalysisOptions, Gate):
    """All that scoring maps against a reference takes, from the scan to the gate."""


def check_rescaling(options: Mapping[str, object]) -> None:
    if options["models"] is not None and options["prevalence"] is not None:
        raise OptionError("--model needs intervals, and --prevalence has none. Drop one.")
