"""The documents of a sample's plan, of estimates from a sample, and of change."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from segeval.errors import InputError
from segeval.output.documents import (
    Document,
    by_statistic,
    envelope,
    errors_of,
    matrix_entry,
    narrowed,
    variables_along,
)
from segeval.stats.datasets import of_whole
from segeval.stats.proportions import MEANS
from segeval.stats.registry import MetricValues, metric_names

if TYPE_CHECKING:
    import xarray as xr

_MARKS = {"estimate": "population_matrix", "sample": "expected_se", "change": "pixel_account"}


def kind_of(result: object) -> str | None:
    """Which function made this dataset: "estimate", "sample" or "change"."""
    variables, coords = (getattr(result, name, {}) for name in ("data_vars", "coords"))
    if chosen := [
        name for name in ("map", "zone", "step") if name in coords and not coords[name].ndim
    ]:
        raise InputError(
            f"One {chosen[0]} was selected. Pass the result whole: a plot takes {chosen[0]}=."
        )
    return next((kind for kind, mark in _MARKS.items() if mark in variables), None)


def check_kind(result: object, wanted: str) -> None:
    if (kind := kind_of(result)) != wanted:
        found = f"that of segeval.{kind}" if kind else type(result).__name__
        raise InputError(f"Expected the result of segeval.{wanted}, not {found}.")


def _classes(result: xr.Dataset) -> Document:
    return {"classes": result["label"].values, "names": result["name"].values}


def _strata(result: xr.Dataset) -> list[Document]:
    columns = (result[name].values for name in ("stratum", "stratum_size", "stratum_samples"))
    return [
        {"name": name, "size": size, "samples": n} for name, size, n in zip(*columns, strict=True)
    ]


def sample_plan(result: xr.Dataset) -> Document:
    overall = {name: value.item() for name, value in variables_along(result).items()}
    entry = {
        "name": result.attrs["map"],
        **_classes(result),
        "strata": _strata(result),
        "expected_se": overall["expected_se"],
        "overall": overall,
        "per_class": variables_along(result, "label"),
    }
    settings = {key: result.attrs[key] for key in ("design", "target", "seed", "confidence")}
    return envelope([entry], result.attrs["notes"], **settings)


def estimates(result: xr.Dataset) -> Document:
    """Its `pixels` and the counts of its `matrix` are sample points."""
    whole, entries = of_whole(result), []
    account = dict(zip(whole["reason"].values.tolist(), whole["points"].values, strict=True))
    for name in whole["map"].values.tolist() if "map" in whole.dims else [result.attrs["map"]]:
        is_compared = result.attrs.get("baseline", name) != name
        entry = {"name": name, **_classes(result), "pixels": account, "strata": _strata(whole)}
        entry |= {"present": whole["present"].values, "coverage": result.attrs["coverage"]}
        entry |= _estimate(narrowed(whole, map=name), is_compared=is_compared)
        entry["unscored_classes"] = {
            mean: int(narrowed(whole, map=name)[f"{mean}_unscored_classes"])
            for mean in metric_names(MEANS)
        }
        if "zone" in result.dims:
            zonal = narrowed(
                result[[n for n in result.data_vars if "zone" in result[n].dims]], map=name
            )
            entry["units"] = [
                {"zone": zone, "scored": own["sample_matrix"].values.sum()}
                | _estimate(own, is_compared=is_compared)
                for zone in result["zone"].values.tolist()
                for own in [zonal.sel(zone=zone)]
            ]
        entries.append(entry)
    keys = "design", "sampling_unit", "baseline", "confidence", "interval", "weight"
    settings = {key: result.attrs[key] for key in keys if key in result.attrs}
    return envelope(entries, result.attrs["notes"], **settings)


def is_only_a_range(entry: Document, metric: str) -> bool:
    """Whether this is a mean that lacks a mapped class, so that its value alone would mislead."""
    lacks_a_class = entry.get("unscored_classes", {}).get(metric)
    return bool(lacks_a_class and entry["intervals"]["interval"] == "adjusted")


def _estimate(result: xr.Dataset, *, is_compared: bool) -> Document:
    """The results of one map in one region."""
    groups = (variables_along(result, "statistic", *dims).items() for dims in ((), ("label",)))
    statistics = MetricValues(
        *({n: np.array([*a, result.variables[f"{n}_thin"].values]) for n, a in g} for g in groups)
    )
    sample = result["sample_matrix"].values
    facts = {key: result.attrs[key] for key in ("confidence", "interval")}
    entry: Document = {
        "matrix": matrix_entry(sample, np.zeros(len(sample), int)),
        "population_matrix": result["population_matrix"].values,
        "intervals": facts
        | {"margin_factor": float(result["margin_factor"])}
        | errors_of(statistics),
    }
    for key, group in statistics._asdict().items():
        entry[key] = {name: array[0] for name, array in group.items()}
        entry[f"{key}_se"] = {name: array[1] for name, array in group.items()}
    if "matrix_ha" in result:
        entry["matrix"]["area_ha"] = result["matrix_ha"].values
    if "mapped_area_ha" in result:
        entry["per_class"]["mapped_area_ha"] = result["mapped_area_ha"].values
    for key, per_class in (("difference", False), ("class_difference", True)) * is_compared:
        entry[key] = {
            metric: by_statistic(result, f"{metric}_difference", "difference_statistic")
            for metric in metric_names(per_class=per_class)
        }
    if "cover" in result.dims:
        covers = result.drop_dims("label").rename(cover="label")
        names = variables_along(covers, "statistic", "label")
        entry["change"] = {
            "names": covers["label"].values,
            "per_class": {name: by_statistic(covers, name) for name in names},
        }
    return entry


def changes(result: xr.Dataset) -> Document:
    """Its matrices have the earlier date in rows."""

    def amounts(own: xr.Dataset) -> Document:
        per_class = variables_along(own, "label")
        overall = {
            f"{name}_{unit}": per_class[f"{summed}_{unit}"].sum()
            for unit in ("pixels", "ha")
            for name, summed in (("total", "before"), ("changed", "gain"))
            if f"{summed}_{unit}" in per_class
        }
        return variables_along(own, "before", "after") | {
            "overall": overall,
            "per_class": per_class,
        }

    whole, steps = of_whole(result), []
    for step in range(result.sizes["step"]):
        own = whole.isel(step=step)
        entry = {
            "from": own["start"].item(),
            "to": own["end"].item(),
            **_classes(result),
            **amounts(own),
        }
        account = zip(own["reason"].values.tolist(), own["pixel_account"].values, strict=True)
        entry["pixel_account"] = dict(account)
        if "zone" in result.dims:
            zonal = result[[name for name in result.data_vars if "zone" in result[name].dims]]
            zones = enumerate(result["zone"].values.tolist())
            entry["units"] = [
                {"zone": z, **amounts(zonal.isel(step=step, zone=n))} for n, z in zones
            ]
        steps.append(entry)
    maps = [{"name": name} for name in result.attrs["dates"]]
    return envelope(maps, result.attrs["notes"], transitions=steps)


DOCUMENTS = {"estimate": estimates, "sample": sample_plan, "change": changes}
