"""The metrics of one map, pooled or in each unit."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from segeval.arrays import Column
from segeval.geo.area import SQUARE_METRES_PER_HECTARE
from segeval.model.data import CountData
from segeval.model.layout import Units
from segeval.options.analysis import Weight
from segeval.stats.curves import score_values
from segeval.stats.formulas import ratio
from segeval.stats.registry import MetricValues
from segeval.stats.spatial import MEASURE
from segeval.stats.tallies import Prevalence, ScoredRows


def measure(
    data: CountData,
    map: int = 0,
    grain: int = 0,
    units: Units | None = None,
    *,
    weight: Weight,
    prevalence: Prevalence | None = None,
) -> MetricValues:
    """The metrics of one map as plain arrays, with a leading axis if there are units."""
    scored = ScoredRows.of(data, map, grain, weight)
    if units is not None:
        scored, unit = scored.assigned(units)
        scored = scored.grouped(unit, len(units))
    weighed = scored.rescaled(prevalence, weight)
    if units is None:
        sums = {name: own[None] for name, own in weighed.spatial.total().items()}
    else:
        sums = dict(weighed.spatial.by_unit(units, np.arange(len(units))))
    formulas = weighed.formulas(weighed.tally(), sums, pooled=units is None)
    overall, per_class = MetricValues.of(formulas.__getitem__, formulas.needs)
    overall = {"scored": scored.pixels(), **overall}
    for name in ("iou", "f1", "precision_ice", "recall_ice"):
        overall[f"mean_{name}_classes"] = formulas.averaged(name).sum(axis=-1)
    if "area" in scored.rows.amounts:
        hectares = scored.rows["area"] / SQUARE_METRES_PER_HECTARE
        for side in ("reference", "predicted"):
            per_class[f"{side}_area_ha"] = scored.by_class(scored.rows[side], hectares)
    as_counted = prevalence is None and data.grains[grain] == 1
    of_scores = score_values(data, map if as_counted else None, units)
    values = MetricValues(overall | of_scores.overall, per_class | of_scores.per_class)
    if units is not None:
        return values
    values = values.mapped(lambda array: array[0])
    names = [name for measure in formulas.measures for name in MEASURE[measure].over_images]
    if names and len(data.layout.images) > 1:
        _add_means_over_images(values, weighed, names)
    return values


def _add_means_over_images(values: MetricValues, scored: ScoredRows, names: Sequence[str]) -> None:
    """Papers often give the mean of the images' own scores, which is not the pooled one."""
    images = scored.data.layout.units("image")
    by_image, numbers = scored.occupied(images.of(scored.rows))
    sums = scored.spatial.by_unit(images, numbers)
    formulas = scored.formulas(by_image.tally(exchange=False), sums, pooled=False)
    for name in names:
        values.overall[f"mean_{name}_over_images"] = _mean_where_defined(formulas[f"mean_{name}"])
        values.per_class[f"{name}_over_images"] = _mean_where_defined(formulas[name])


def _mean_where_defined(by_image: Column) -> Column:
    return ratio(np.nansum(by_image, axis=0), np.isfinite(by_image).sum(axis=0))


def over_images(by_image: MetricValues) -> dict[str, Column]:
    """The mean of the images' own mean IoUs, which is not the pooled `mean_iou`."""
    return {"mean_iou_over_images": _mean_where_defined(by_image.overall["mean_iou"])}
