"""Figures. Here is what each is of: one map, a level of its units, and metrics."""

from segeval.errors import InputError
from segeval.model.counts import Counts, data_of
from segeval.model.data import CountData
from segeval.output import words
from segeval.output.words import title
from segeval.stats.registry import metric_names
from segeval.stats.reproducibility.levels import Level, MapView
from segeval.stats.scores import MAIN_OVERALL, MAIN_PER_CLASS, ChosenMetric


def view_of(counts: Counts, map: str | None) -> MapView:
    data = data_of(counts)
    return MapView(data, data.map_position(map))


def main_metrics(
    data: CountData, metric: str | None = None, label: int | str | None = None
) -> list[ChosenMetric]:
    """The metric that was asked for, or else the main ones: overall, or of the class `label`."""
    usual = metric_names(MAIN_OVERALL if label is None else MAIN_PER_CLASS)
    return [ChosenMetric.of(data, name, label) for name in (usual if metric is None else [metric])]


def metric_title(metric: ChosenMetric, data: CountData) -> str:
    of_class = "" if metric.position is None else f" of {data.names[metric.position]}"
    return title(metric.name) + of_class


def describe_units(level: Level) -> str:
    return words.describe_units(level.units.by, level.units.extent, level.grain_side)


def too_few(level: Level, used: int, needed: int) -> InputError:
    return InputError(
        f"Too few {describe_units(level)} can be judged for this figure: it takes {needed}, and "
        f"{used:,} of {len(level.units):,} have enough scored pixels and a mix of classes."
    )
