"""Estimates from a stratified sample (Olofsson et al. 2014, Stehman 2014).

Each metric is its usual formula on the population matrix. Its standard error comes from
linearising that formula, which for a ratio is exactly the papers' variance.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from segeval.arrays import Floats
from segeval.errors import InputError
from segeval.model.legend import covers_of
from segeval.model.table import code_array
from segeval.notes import Note
from segeval.options.analysis import Interval
from segeval.sampling.change import change_estimates
from segeval.sampling.differences import difference
from segeval.sampling.plot_intervals import intervals_of
from segeval.sampling.point_intervals import PointIntervals
from segeval.sampling.stratified_sample import StratifiedSample
from segeval.stats.comparison import adjust_p_values
from segeval.stats.datasets import (
    class_coords,
    noted,
    to_statistics_dataset,
    with_whole,
)
from segeval.stats.diagnosis import paradox
from segeval.stats.models import DIFFERENCE_STATISTICS
from segeval.stats.proportions import MEANS, STATISTICS
from segeval.stats.registry import METRICS, MetricValues, metric_names
from segeval.text import and_listing, listing, plural

if TYPE_CHECKING:
    import xarray as xr

MOST_CLASSES = 4096  # results hold two full matrices
_AXES = ("reference", "predicted")


class Estimates(NamedTuple):
    """The results of one region, each by map. `differences` are along `DIFFERENCE_STATISTICS`."""

    values: MetricValues
    differences: MetricValues | None
    change: MetricValues | None
    matrices: dict[str, Floats]
    quantile: float

    def undefined(self) -> Estimates:
        """The same shapes, for a region with no point."""
        blank = partial(np.full_like, fill_value=np.nan)
        differences, change = (own and own.mapped(blank) for own in (self.differences, self.change))
        matrices = {name: blank(cells, dtype=float) for name, cells in self.matrices.items()}
        matrices["sample_matrix"] = np.zeros_like(self.matrices["sample_matrix"])
        return Estimates(self.values.mapped(blank), differences, change, matrices, np.nan)


def estimate_sample(
    sample: StratifiedSample,
    baseline: int,
    confidence: float,
    interval: Interval,
    notes: Sequence[Note],
) -> xr.Dataset:
    surveys, regions = list(sample.surveys.values()), sample.regions
    first, names = surveys[0], list(sample.surveys)
    size = len(first.classes)
    if size > MOST_CLASSES:
        raise InputError(
            f"An estimate takes up to {MOST_CLASSES:,} classes, and there are {size:,}."
        )
    intervals = [intervals_of(survey, confidence, interval) for survey in surveys]
    whole = _estimates(intervals, baseline)
    coords = class_coords(first.classes, first.legend) | {"map": names}
    coords |= dict.fromkeys(_AXES, code_array(first.classes))
    result = _to_dataset([whole], sample.mapped_hectares, coords).squeeze("zone")
    notes = [*notes, *sample.notes, *_notes(intervals, names)]
    if regions is not None:

        def of_zone(zone: int) -> Estimates:
            within = (regions.within(survey, map, zone) for map, survey in enumerate(surveys))
            by_map = [intervals_of(survey, confidence, interval) for survey in within if survey]
            return _estimates(by_map, baseline) if by_map else whole.undefined()

        by_zone = list(map(of_zone, range(len(regions.names))))
        coords |= {"zone": list(regions.names)}
        result = with_whole(_to_dataset(by_zone, regions.mapped_hectares, coords), result)
        notes += regions.notes(first)
    result = result.assign(
        present=("label", np.any([survey.is_present for survey in surveys], axis=0)),
        stratum_size=("stratum", first.strata.population),
        stratum_samples=("stratum", first.sampled.astype(np.int64)),
        points=("reason", list(sample.totals.values())),
    ).assign_coords(stratum=list(first.strata.names), reason=list(sample.totals))
    facts: dict[str, Any] = {"map": names[0], "design": sample.design}
    facts |= {"sampling_unit": "plot" if first.has_plots else "point"}
    by_area = first.strata.by_area and first.strata.hectares is not None
    facts |= {"weight": "area" if by_area else "pixels", "coverage": sample.coverage}
    for mean in metric_names(MEANS):
        unscored = [own.unscored_classes(mean).mapped.sum() for own in intervals]
        result[f"{mean}_unscored_classes"] = "map", unscored
    if covers := covers_of(first.legend):
        result["cover"] = covers
    if len(names) == 1:
        result = result.squeeze("map", drop=True)
    else:
        facts["baseline"] = names[baseline]
    return noted(result, (), notes, confidence=confidence, interval=interval, **facts)


def _estimates(by_map: Sequence[PointIntervals], baseline: int) -> Estimates:
    differences = None
    if len(by_map) > 1:
        differences = MetricValues.stacked(
            [MetricValues.of(partial(difference, own, by_map[baseline])) for own in by_map]
        )
        for array in (*differences.overall.values(), *differences.per_class.values()):
            array[baseline] = np.nan
        adjust_p_values(differences)
    surveys = [own.weights.survey for own in by_map]
    in_hectares = [survey.in_hectares() for survey in surveys]
    matrices = {
        "sample_matrix": [own.matrix(own.cells["count"] * own.is_inside) for own in surveys],
        "population_matrix": [own.weights.survey.matrix(own.weights.mass) for own in by_map],
        "matrix_ha": [own.survey.matrix(own.mass) for own in in_hectares if own],
    }
    is_change = covers_of(surveys[0].legend)
    return Estimates(
        MetricValues.stacked(list(map(_values, by_map))),
        differences,
        MetricValues.stacked(list(map(change_estimates, by_map))) if is_change else None,
        {name: np.array(cells) for name, cells in matrices.items() if cells},
        by_map[0].quantile("accuracy"),
    )


def _values(intervals: PointIntervals) -> MetricValues:
    values, survey = intervals.values(), intervals.weights.survey
    values.per_class["proportion"] = values.per_class["prevalence"]
    for name, weights in (("area", survey.in_units()), ("area_ha", survey.in_hectares())):
        if weights:
            values.per_class[name] = intervals.areas(weights)
    return values


def _to_dataset(
    by_zone: Sequence[Estimates], mapped_hectares: Floats | None, coords: dict[str, Any]
) -> xr.Dataset:
    """Along `zone` and `map`. The hectares are by map, perhaps zone, and class."""
    dims = "zone", "map"
    values, differences, change, matrices, quantiles = zip(*by_zone, strict=True)
    result = to_statistics_dataset(MetricValues.stacked(values), STATISTICS, coords, *dims)
    if differences[0] is not None:
        gaps = to_statistics_dataset(
            MetricValues.stacked(differences), DIFFERENCE_STATISTICS, coords, *dims
        )
        names = {
            name: re.sub("(_thin)?$", r"_difference\1", str(name), count=1)
            for name in gaps.data_vars
        }
        result = result.assign(gaps.rename(names | {"statistic": "difference_statistic"}).data_vars)
    if change[0] is not None:
        of_covers = {key: coords[key] for key in dims if key in coords}
        found = to_statistics_dataset(MetricValues.stacked(change), STATISTICS, of_covers, *dims)
        result = result.assign(found.rename(label="cover").data_vars)
    if mapped_hectares is not None:
        by_map = mapped_hectares.reshape(len(mapped_hectares), len(by_zone), -1)
        result["mapped_area_ha"] = (*dims, "label"), by_map.swapaxes(0, 1)
    for name in matrices[0]:
        result[name] = (*dims, *_AXES), np.array([own[name] for own in matrices])
    return result.assign(margin_factor=("zone", np.array(quantiles)))


def _unscored_notes(intervals: PointIntervals) -> Iterator[Note]:
    survey = intervals.weights.survey
    said: dict[str, list[str]] = {}
    for mean in ("balanced_accuracy", "mean_iou"):
        gaps = []
        kinds = "mapped, with no score", "only in the legend"
        for kind, chosen in zip(kinds, intervals.unscored_classes(mean), strict=True):
            if names := [survey.legend.name(survey.classes[k]) for k in np.flatnonzero(chosen)]:
                gaps.append(f"{len(names):,} {kind} ({listing(names)})")
        if gaps:
            averaged = plural(int(intervals.whole.averaged(MEANS[mean]).sum()), "class")
            text = f"is over {averaged}, and leaves out {and_listing(gaps)}"
            said.setdefault(text, []).append(METRICS[mean].title)
    for text, titles in said.items():
        subject = and_listing(titles) if len(titles) == 1 else f"each of {and_listing(titles)}"
        allows = " The interval allows for them." if intervals.interval == "adjusted" else ""
        remedy = "--exclude-from-mean drops a class that cannot occur."
        yield Note("unscored classes", f"{subject[0].upper()}{subject[1:]} {text}.{allows}", remedy)


def _notes(by_map: Sequence[PointIntervals], names: Sequence[str]) -> Iterator[Note]:
    survey = by_map[0].weights.survey
    scopes = names if len(names) > 1 else [""]
    for intervals, scope in zip(by_map, scopes, strict=True):
        yield from (note._replace(scope=scope) for note in paradox(intervals.whole))
        yield from (note._replace(scope=scope) for note in _unscored_notes(intervals))
    if (lone := (survey.sampled == 1) & (survey.correction > 0)).any():
        text = (
            f"Stratum {listing(np.array(survey.strata.names)[lone])} has one "
            f"{'plot' if survey.has_plots else 'sample'}, and so no variance. "
            "The standard errors that depend on it are undefined."
        )
        yield Note("one sample", text)
    for intervals, scope in zip(by_map, scopes, strict=True):
        if (unmissed := (intervals.whole.recall == 1) & (intervals.whole.prevalence < 1)).any():
            classes = (survey.legend.name(survey.classes[k]) for k in np.flatnonzero(unmissed))
            text = (
                f"No sample shows a missed pixel of {listing(classes)}, so recall comes out as 1 "
                "with no standard error. A few misses in a large stratum would change that and "
                "the area a lot."
            )
            yield Note("no missed sample", text, scope=scope)
