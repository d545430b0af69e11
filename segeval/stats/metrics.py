"""`segeval.metrics`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from segeval.geo.area import SQUARE_METRES_PER_HECTARE
from segeval.model.counts import Counts, data_of
from segeval.model.data import CountData
from segeval.model.layout import By, Units
from segeval.model.table import Column
from segeval.stats.curves import score_values
from segeval.stats.datasets import class_coords, noted, to_dataset, to_unit_dataset
from segeval.stats.diagnosis import diagnose, rescaling_notes, unit_notes
from segeval.stats.formulas import ratio
from segeval.stats.registry import MetricValues
from segeval.stats.tallies import Prevalence, ScoredRows, Weight, weight_for

if TYPE_CHECKING:
    import xarray as xr


def metrics(
    counts: Counts,
    by: By | None = None,
    *,
    weight: Weight | None = None,
    prevalence: Prevalence | None = None,
) -> xr.Dataset:
    """Every metric, pooled or for each tile, image, zone or group. What is undefined is NaN.

    Args:
        counts: From `count` or `load`.
        by: The units to score apart. The tiles of one scene have the dimensions ``y`` and ``x``.
        weight: Whether each pixel counts the same, or by its ground area. By default it is by area
            if the pixels' areas vary by over 1%.
        prevalence: Give the metrics at other class shares, keeping each class's error rates:
            ``"equal"``, shares by code, or the counts of another scene.

    Returns:
        A variable for each metric, with the class dimension ``label``, and ``map`` and ``grain``
        when there are several. ``attrs["notes"]`` lists what deserves a look.
    """
    data = data_of(counts)
    weight = weight_for(data, weight)
    units = None if by is None else data.layout.units(by)
    coords = class_coords(data.classes, data.legend)

    def one(map: int, grain: int) -> xr.Dataset:
        values = measure(data, map, grain, units, weight=weight, prevalence=prevalence)
        if units is None:
            return to_dataset(values, coords)
        dataset = to_unit_dataset(values, coords, units)
        return dataset.assign(over_images(values)) if by == "image" else dataset

    notes = [*diagnose(data, weight), *(unit_notes(data, units, prevalence) if units else ())]
    notes += rescaling_notes(data, prevalence)
    result = data.for_each_map_and_grain(one)
    return noted(result, data.all_notes, notes, weight=weight, **data.widths)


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
    of_scores = metrics_of_scores(data, map if as_counted else None, units)
    values = MetricValues(overall | of_scores.overall, per_class | of_scores.per_class)
    if units is not None:
        return values
    values = values.mapped(lambda array: array[0])
    if "boundary" in formulas.needs and len(data.layout.images) > 1:
        _add_boundary_f1_over_images(values, weighed)
    return values


def _add_boundary_f1_over_images(values: MetricValues, scored: ScoredRows) -> None:
    """Papers often give the mean of the images' own scores, which is not the pooled one."""
    images = scored.data.layout.units("image")
    by_image, numbers = scored.occupied(images.of(scored.rows))
    sums = scored.spatial.by_unit(images, numbers)
    formulas = scored.formulas(by_image.tally(exchange=False), sums, pooled=False)
    for group, name in zip(values, ("mean_boundary_f1", "boundary_f1"), strict=True):
        group[f"{name}_over_images"] = _mean_where_defined(formulas[name])


def _mean_where_defined(by_image: Column) -> Column:
    return ratio(np.nansum(by_image, axis=0), np.isfinite(by_image).sum(axis=0))


def metrics_of_scores(data: CountData, map: int | None, units: Units | None) -> MetricValues:
    """The metrics of scores, if the counts have any.

    They count native pixels. At other shares or grains `map` is None, and they are NaN.
    """
    return score_values(data, map, units) if data.scores else MetricValues({}, {})


def over_images(by_image: MetricValues) -> dict[str, Column]:
    """The mean of the images' own mean IoUs, which is not the pooled `mean_iou`."""
    return {"mean_iou_over_images": _mean_where_defined(by_image.overall["mean_iou"])}
