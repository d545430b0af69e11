"""Estimates from a stratified sample (Olofsson et al. 2014, Stehman 2014).

Each metric is its usual formula on the population matrix. Its standard error comes from
linearising that formula, which for a ratio is exactly the papers' variance.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.model.legend import Legend, covers_of
from segeval.model.table import code_array
from segeval.notes import Note
from segeval.options.analysis import IntervalKind
from segeval.sampling.intervals import PointIntervals, intervals_of, without_noise
from segeval.sampling.regions import Regions
from segeval.sampling.stratified_sample import StratifiedSample
from segeval.sampling.survey import Survey, Weights
from segeval.stats.comparison import adjust_p_values
from segeval.stats.datasets import (
    class_coords,
    to_statistics_dataset,
    with_whole,
)
from segeval.stats.diagnosis import paradox
from segeval.stats.formulas import ratio, ratio_or_zero
from segeval.stats.jackknife.models import DIFFERENCE_STATISTICS
from segeval.stats.proportions import MEANS, NO_SPREAD, STATISTICS, around
from segeval.stats.registry import METRICS, MetricValues, metric_names
from segeval.stats.student import t_p_value
from segeval.text import and_listing, listing, plural

if TYPE_CHECKING:
    import xarray as xr

_MOST_CLASSES = 4096  # results hold two full matrices
_MOST_SIDE_BY_SIDE = 2**16  # cells of the matrices, or of the samples, of zones that go at once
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
    sample: StratifiedSample, baseline: int, options: IntervalKind
) -> tuple[xr.Dataset, list[Note]]:
    confidence, interval = options["confidence"], options["interval"]
    surveys, regions = list(sample.surveys.values()), sample.regions
    first, names = surveys[0], list(sample.surveys)
    size = len(first.classes)
    if size > _MOST_CLASSES:
        raise InputError(
            f"An estimate takes up to {_MOST_CLASSES:,} classes, and there are {size:,}. Merge "
            "some with --predicted-recode and --reference-recode."
        )
    intervals = [intervals_of(survey, confidence, interval) for survey in surveys]
    whole = _estimates(intervals, baseline)
    coords = class_coords(first.classes, first.legend) | {"map": names}
    coords |= dict.fromkeys(_AXES, code_array(first.classes))
    result = _to_dataset([whole], sample.mapped_hectares, coords).squeeze("zone")
    notes = [*sample.notes, *_notes(intervals, names)]
    if regions is not None:
        found = _by_zone(surveys, regions, baseline, options)
        by_zone = [found.get(zone) or whole.undefined() for zone in range(len(regions.names))]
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
    return result.assign_attrs(confidence=confidence, interval=interval, **facts), notes


def with_tolerant(strict: xr.Dataset, tolerant: xr.Dataset) -> xr.Dataset:
    """Add the metrics that a tolerance has in any result, such as `tolerant_accuracy`."""
    plain = (name.removeprefix("tolerant_") for name in metric_names(needs="tolerance"))
    kept = re.compile(f"({'|'.join(plain)}|sample_matrix)(_difference)?(_thin)?(_whole)?")
    names = filter(kept.fullmatch, map(str, tolerant.data_vars))
    return strict.assign({f"tolerant_{name}": tolerant[name] for name in names})


def _by_zone(
    surveys: Sequence[Survey], regions: Regions, baseline: int, options: IntervalKind
) -> dict[int, Estimates]:
    """Those of the zones that have points."""
    of = partial(intervals_of, confidence=options["confidence"], interval=options["interval"])
    first, found = surveys[0], dict[int, Estimates]()
    are_simple = len(surveys) == 1 and not (first.has_plots or covers_of(first.legend))
    size = max(
        len(first.classes) * max(len(first.classes), len(first.sampled)), len(first.kinds[1])
    )
    step = max(_MOST_SIDE_BY_SIDE // size, 1)
    for start in range(0, len(regions.names), step):
        within = {}
        for zone in range(len(regions.names))[start : start + step]:
            in_zone = (regions.within(survey, map, zone) for map, survey in enumerate(surveys))
            if by_map := list(filter(None, in_zone)):
                within[zone] = by_map
        if are_simple and within:
            together = of(Survey.side_by_side([survey for (survey,) in within.values()]))
            found |= zip(within, _of_each_region(together), strict=True)
        else:
            found |= {
                zone: _estimates(list(map(of, own)), baseline) for zone, own in within.items()
            }
    return found


def _of_each_region(together: PointIntervals) -> Iterator[Estimates]:
    values, matrices = _values(together), _matrices([together])
    for n in range(*together.weights.survey.regions):
        yield Estimates(
            values.mapped(itemgetter(np.s_[None, :, n])),
            None,
            None,
            {name: cells[:, n] for name, cells in matrices.items()},
            together.quantile("accuracy"),
        )


def _matrices(by_map: Sequence[PointIntervals]) -> dict[str, Floats]:
    surveys = [own.weights.survey for own in by_map]
    in_hectares = [survey.in_hectares() for survey in surveys]
    matrices = {
        "sample_matrix": [own.matrix(own.cells["count"] * own.is_inside) for own in surveys],
        "population_matrix": [own.weights.survey.matrix(own.weights.mass) for own in by_map],
        "matrix_ha": [own.survey.matrix(own.mass) for own in in_hectares if own],
    }
    return {name: np.array(cells) for name, cells in matrices.items() if cells}


def _estimates(by_map: Sequence[PointIntervals], baseline: int) -> Estimates:
    differences = None
    if len(by_map) > 1:
        differences = MetricValues.stacked(
            [MetricValues.of(partial(_difference, own, by_map[baseline])) for own in by_map]
        )
        for array in (*differences.overall.values(), *differences.per_class.values()):
            array[baseline] = np.nan
        adjust_p_values(differences)
    is_change = covers_of(by_map[0].weights.survey.legend)
    return Estimates(
        MetricValues.stacked(list(map(_values, by_map))),
        differences,
        MetricValues.stacked(list(map(_change_estimates, by_map))) if is_change else None,
        _matrices(by_map),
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
        kinds = "that the map has but the points give no score for", "that only the legend has"
        for kind, chosen in zip(kinds, intervals.unscored_classes(mean), strict=True):
            if names := [survey.legend.name(survey.classes[k]) for k in np.flatnonzero(chosen)]:
                gaps.append(f"{len(names):,} {kind} ({listing(names)})")
        if gaps:
            averaged = plural(int(intervals.whole.averaged(MEANS[mean]).sum()), "class")
            text = f"is a mean over {averaged}, and leaves out {and_listing(gaps)}"
            said.setdefault(text, []).append(METRICS[mean].title)
    for text, titles in said.items():
        subject = and_listing(titles) if len(titles) == 1 else f"each of {and_listing(titles)}"
        allows = " The interval allows for them." if intervals.interval == "adjusted" else ""
        remedy = "If a class cannot occur here, give it to --exclude-from-mean."
        yield Note("unscored classes", f"{subject[0].upper()}{subject[1:]} {text}.{allows}", remedy)


def _notes(by_map: Sequence[PointIntervals], names: Sequence[str]) -> Iterator[Note]:
    survey = by_map[0].weights.survey
    scopes = names if len(names) > 1 else [""]
    for intervals, scope in zip(by_map, scopes, strict=True):
        yield from (note._replace(scope=scope) for note in paradox(intervals.whole))
        yield from (note._replace(scope=scope) for note in _unscored_notes(intervals))
    if (lone := (survey.sampled == 1) & (survey.correction > 0)).any():
        text = (
            f"Stratum {listing(np.array(survey.strata.names)[lone])} has only one "
            f"{'plot' if survey.has_plots else 'point'}, so the standard errors that depend on it "
            "are undefined. Label at least two in each stratum."
        )
        yield Note("one sample", text)
    for intervals, scope in zip(by_map, scopes, strict=True):
        if (unmissed := (intervals.whole.recall == 1) & (intervals.whole.prevalence < 1)).any():
            classes = (survey.legend.name(survey.classes[k]) for k in np.flatnonzero(unmissed))
            text = (
                f"No point shows a missed pixel of {listing(classes)}, so recall (producer's "
                "accuracy) comes out as 1. A few misses in a large stratum would change that and "
                "the area a lot, so quote the intervals."
            )
            yield Note("no missed sample", text, scope=scope)


def _difference(ours: PointIntervals, base: PointIntervals, metric: str) -> Floats:
    """The `DIFFERENCE_STATISTICS` of one map's metric less the baseline's.

    Each point's influences are differenced, so the test is paired.
    """
    value, weights = ours.whole[metric] - base.whole[metric], ours.weights
    pairs = zip(ours.influences.on(metric), base.influences.on(metric), strict=True)
    se = np.reshape([weights.standard_error(own - theirs) for own, theirs in pairs], value.shape)
    se = np.where(np.isnan(value), np.nan, without_noise(se))
    is_flat, is_none = se == 0, np.abs(value) < NO_SPREAD
    value = np.where(is_none, 0, value)
    thin = ours.is_thin(metric) | base.is_thin(metric) | (is_flat & ~is_none)
    ends = around(value, ours.quantile(metric) * se)
    p = _p_value(weights, np.where(is_flat, np.where(is_none, 0, np.inf), ratio(abs(value), se)))
    # These differ from one map to another just as accuracy does, by this factor.
    factors = {"accuracy": 1.0, "error_rate": -1.0}
    if np.allclose(ours.whole.prevalence, base.whole.prevalence, rtol=1e-12, atol=0):
        factors["mice"] = float(ratio(1, ours.whole.gini))
    if metric in factors:
        thin = np.array(False)
        if ours.interval == "adjusted":
            ends, p = _of_accuracy(ours, base)
            ends = np.sort(ends * factors[metric])
    elif ours.interval == "adjusted":
        p, ends = np.where(thin, np.nan, p), np.where(thin & is_flat, np.nan, ends)
    p, ends = (np.where(np.isnan(se), np.nan, each) for each in (p, ends))
    return np.array([value, se, *ends, p, thin & np.isfinite(value)], float)


def _p_value(weights: Weights, t: Floats) -> Floats:
    from scipy.special import ndtr

    survey = weights.survey
    return t_p_value(t, survey.freedom) if survey.has_plots else np.asarray(2 * ndtr(-t))


def _of_accuracy(ours: PointIntervals, base: PointIntervals) -> tuple[Floats, Floats]:
    """The ends and the p-value, each of which allows for half a unit that says otherwise."""
    weights, quantile = ours.weights, ours.quantile("accuracy")
    cells = (each.weights.survey.cells for each in (ours, base))
    gains = np.subtract(*(1.0 * (own["reference"] == own["predicted"]) for own in cells))
    (low, low_se), (high, high_se) = (_with_half_a_unit(weights, gains, sign) for sign in (-1, 1))
    t = np.nanmax([*ratio([low, -high], [low_se, high_se]), 0])
    value = float(ours.whole.accuracy - base.whole.accuracy)
    ends = min(low - quantile * low_se, value), max(high + quantile * high_se, value)
    return np.clip(ends, -1, 1), _p_value(weights, np.asarray(t))


def _with_half_a_unit(weights: Weights, gains: Floats, sign: int) -> tuple[float, float]:
    """The mean gain and its standard error, if the heaviest stratum had half a unit more."""
    survey, strata = weights.survey, len(weights.sizes)
    unit_weight = ratio_or_zero(weights.sizes * weights.unseen_extent, survey.sampled)
    unit_weight *= survey.correction > 0
    heaviest, half = int(unit_weight.argmax()), 0.5 if unit_weight.any() else 0.0
    stratum, alike = np.append(survey.units.stratum, heaviest), np.append(survey.units.alike, half)
    extent = np.append(survey.units.totals(weights.extent), weights.unseen_extent[heaviest])
    gained = survey.units.totals(gains * weights.extent)
    # Two maps differ at the whole of a point, but at only a part of a plot.
    part = np.fmin(ratio(gained @ gained, np.abs(gained) @ extent[:-1]), 1)
    gained = np.append(gained, sign * part * extent[-1])
    sampled = np.bincount(stratum, alike, strata)
    stands_for = alike * ratio(weights.sizes, sampled)[stratum]
    total = stands_for @ extent
    mean = stands_for @ gained / total
    residuals = (gained - mean * extent) / total
    residuals -= ratio(np.bincount(stratum, alike * residuals, strata), sampled)[stratum]
    factors = ratio(weights.sizes**2 * survey.correction, sampled * (sampled - 1))
    factors = np.where(survey.correction == 0, 0, factors)
    return float(mean), float(np.sqrt(factors[stratum] @ (alike * residuals**2)))


def _change_estimates(transitions: PointIntervals) -> MetricValues:
    """What a sample of a change map says of change as a whole, and of each cover's gain and loss.

    Each is along `STATISTICS`. Those for each class are for each cover.
    """
    survey = transitions.weights.survey
    covers = len(covers_of(survey.legend))
    before, after = np.divmod(survey.classes, covers)
    unit = "" if survey.strata.hectares is None else "_ha"
    changed, gained, lost = (
        _regrouped(transitions, np.where(before == after, size, group), size + 1)
        for group, size in ((0, 1), (after, covers), (before, covers))
    )
    overall = {
        "change_precision": np.array(changed.estimate("precision"), float)[:, 0],
        "change_recall": np.array(changed.estimate("recall"), float)[:, 0],
        f"change_area{unit}": _areas(changed)[:, 0],
    }
    gain, loss = _areas(gained), _areas(lost)
    # A point that one cover gains another loses, so their variances cannot be added.
    weights, reference = survey.in_hectares() or survey.in_units(), survey.cells["reference"]
    signs = (1.0 * (after == k) - (before == k) for k in range(covers))
    se = np.array([weights.standard_error(sign[reference] * weights.extent) for sign in signs])
    net, reach = gain[0] - loss[0], np.array([transitions.quantile("accuracy") * se] * 2)
    if transitions.interval == "adjusted":
        reach = np.maximum(reach, np.hypot(gain[2:4] - gain[0], loss[3:1:-1] - loss[0]))
    net = np.array([net, se, *around(net, reach), np.maximum(gain[4], loss[4])])
    return MetricValues(overall, {f"gain{unit}": gain, f"loss{unit}": loss, f"net{unit}": net})


def _regrouped(intervals: PointIntervals, group: Column, groups: int) -> PointIntervals:
    """The same sample with each class in a group."""
    merged = intervals.weights.survey.regrouped(group, tuple(range(groups)), Legend())
    return intervals_of(merged, intervals.confidence, intervals.interval)


def _areas(intervals: PointIntervals) -> Floats:
    """Those of all groups but the last, which is no change."""
    survey = intervals.weights.survey
    return intervals.areas(survey.in_hectares() or survey.in_units())[:, :-1]
