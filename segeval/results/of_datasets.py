"""The `Result` in a dataset of `estimate`, `sample` or `change`, also one read back from NetCDF.

What is no array lies in the dataset's attributes, as numbers and text that NetCDF can hold.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

import segeval
from segeval.arrays import Column
from segeval.errors import InputError
from segeval.inputs.records import RunRecord
from segeval.inputs.spec import Source, own_options
from segeval.paths import absolute, shown, without_home
from segeval.results import Classes, CoverChange, Entry, Kind, Matrix, Result, Sample, Stratum
from segeval.results.of_change import change_result
from segeval.sampling.interpreters import Agreement, Disputed, PairAgreement
from segeval.series.arrays import ChangeArrays
from segeval.stats.datasets import of_whole, split_levels
from segeval.stats.jackknife import Method
from segeval.stats.proportions import MEANS
from segeval.stats.registry import MetricValues, metric_names
from segeval.stats.scores import Score, Scores

if TYPE_CHECKING:
    import xarray as xr


def with_origin(
    dataset: xr.Dataset, kind: Kind, sources: Iterable[str], zones: Source | None = None
) -> xr.Dataset:
    """Record what made the dataset, and from which files, so that no output replaces those."""
    origin = {"kind": kind, "sources": json.dumps(list(map(_for_others, sources)))}
    if zones is not None:
        own = {name: without_home(shown(str(value))) for name, value in own_options(zones).items()}
        origin["zones"] = json.dumps({"data": _for_others(zones.data), **own})
    return dataset.assign_attrs(origin, segeval_version=segeval.__version__)


def _for_others(path: str) -> str:
    """A dataset may be shared, so it names no home folder and no URL's secrets."""
    return without_home(shown(absolute(path)))


def kind_of(dataset: object) -> str | None:
    """Which function made this dataset: "estimate", "sample" or "change"."""
    kind = getattr(dataset, "attrs", {}).get("kind") if hasattr(dataset, "data_vars") else None
    return kind if kind in _READERS else None


def dataset_result(dataset: xr.Dataset, wanted: Kind | None = None) -> Result:
    kind = kind_of(dataset)
    if wanted and kind != wanted:
        found = f"that of segeval.{kind}" if kind else type(dataset).__name__
        raise InputError(f"Expected the result of segeval.{wanted}, not {found}.")
    if kind is None:
        raise InputError(
            "Expected the result of count, count_scores, estimate, sample or change, "
            f"not this {type(dataset).__name__}."
        )
    for name in ("map", "zone", "step", "date"):
        if name in dataset.coords and not dataset.coords[name].ndim:
            raise InputError(
                f"One {name} was selected. Pass the result whole: a plot takes {name}=."
            )
    try:
        own, levels = split_levels(dataset)
        of_levels = {name: _READERS[kind](_beside(level, own)) for name, level in levels.items()}
        result = replace(_READERS[kind](own), levels=of_levels)
    except KeyError as error:
        raise InputError(f"A part of this {kind} is gone. Pass the result whole. {error}") from None
    sources = [os.path.expanduser(path) for path in json.loads(dataset.attrs["sources"])]
    zones = None
    if "zones" in dataset.attrs:
        zones = Source(**json.loads(dataset.attrs["zones"]))
        zones = replace(zones, data=os.path.expanduser(zones.data))
    record = None
    if "run" in dataset.attrs:
        run = json.loads(dataset.attrs["run"])
        record = RunRecord(**run, version=dataset.attrs["segeval_version"])
    return replace(result, sources=sources, zones=zones, record=record)


def _beside(level: xr.Dataset, own: xr.Dataset) -> xr.Dataset:
    """A level's variables, with the facts that all levels share. Its points are not listed."""
    shared = {name: value for name, value in own.attrs.items() if name != "interpreters"}
    return level.assign_attrs(shared, points="{}")


def _sample_plan(dataset: xr.Dataset) -> Result:
    attrs, values = dataset.attrs, MetricValues(_along(dataset), _along(dataset, "label"))
    name, scores = attrs["map"], Scores.of(values)
    entry = Entry(name, {"map": name}, _classes(dataset), scores, strata=_strata(dataset))
    sample = Sample(
        attrs["design"],
        target=attrs["target"],
        seed=attrs["seed"],
        label_columns=_texts(attrs["label_columns"]),
    )
    method = Method(attrs["confidence"])
    return Result("sample", [entry], _texts(attrs["notes"]), sample=sample, method=method)


def _estimates(dataset: xr.Dataset) -> Result:
    attrs, whole = dataset.attrs, of_whole(dataset)
    entries = []
    for name in _listed(whole, "map") if "map" in whole.dims else [attrs["map"]]:
        own, units = _narrowed(whole, map=name), []
        classes = _classes(whole)._replace(present=own["present"].values)
        if "zone" in dataset.dims:
            zonal = _narrowed(_zonal(dataset), map=name)
            found = zip(_listed(dataset, "zone"), _by_zone(zonal, name, classes), strict=True)
            for zone, unit in found:
                scored = unit.matrix.counts.sum().item()
                units.append(replace(unit, place={"zone": zone}, scored=scored))
        lacking = {mean: int(own[f"{mean}_unscored_classes"]) for mean in metric_names(MEANS)}
        account = dict(zip(_listed(own, "reason"), _listed(own, "points"), strict=True))
        coverage = own["coverage"].item() if "coverage" in own else attrs["coverage"]
        (entry,) = _by_zone(own.expand_dims("zone"), name, classes)
        entry = replace(entry, account=account, coverage=coverage, strata=_strata(own))
        entries.append(replace(entry, units=units, unscored_classes=lacking))
    points = _points(json.loads(attrs["points"]), entries)
    sample = Sample(attrs["design"], attrs["sampling_unit"], points, attrs["crs"] or None)
    if "interpreters" in attrs:
        sample = sample._replace(interpreters=_agreement(json.loads(attrs["interpreters"])))
    return Result(
        "estimate",
        entries,
        _texts(attrs["notes"]),
        sample=sample,
        weight=attrs["weight"],
        method=Method(attrs["confidence"], interval=attrs["interval"]),
        baseline=attrs.get("baseline"),
        dates=_texts(attrs.get("dates", [])),
        widths={"tolerance": int(attrs["tolerance"])} if "tolerance" in attrs else {},
    )


def _agreement(recorded: Mapping[str, Any]) -> Agreement:
    """JSON has null for what is undefined."""

    def defined(own: Mapping[str, Any]) -> dict[str, Any]:
        return {name: np.nan if value is None else value for name, value in own.items()}

    pairs = [PairAgreement(**defined(own)) for own in recorded["pairs"]]
    disputed = [Disputed(**own | {"label": own.get("label")}) for own in recorded["disputed"]]
    return Agreement(**defined(recorded))._replace(pairs=pairs, disputed=disputed)


def _by_zone(dataset: xr.Dataset, name: str, classes: Classes) -> Iterator[Entry]:
    """One map in each region. Selecting each from the dataset would be slow."""
    dataset = dataset.transpose("zone", ...)
    attrs, scores = dataset.attrs, _scores(dataset, "statistic", "label")
    if "mapped_area_ha" in dataset:
        scores.per_class["mapped_area_ha"] = dataset["mapped_area_ha"].values
    differences = of_covers = None
    if attrs.get("baseline", name) != name:
        differences = _scores(dataset, "difference_statistic", "label")
    if "cover" in dataset.dims:
        by_cover = dataset[[n for n in dataset.data_vars if "cover" in dataset[n].dims]]
        of_covers = _scores(by_cover, "statistic", "cover")
    matrices = _along(dataset, "zone", "reference", "predicted")
    for zone, margin_factor in enumerate(dataset["margin_factor"].values.tolist()):
        own = {key: cells[zone] for key, cells in matrices.items()}
        entry = Entry(
            name,
            {"map": name},
            classes,
            scores.at(zone),
            matrix=Matrix(own["sample_matrix"], own.get("matrix_ha"), own["population_matrix"]),
            method=Method(
                attrs["confidence"], interval=attrs["interval"], margin_factor=margin_factor
            ),
            differences=differences and differences.at(zone),
            change=CoverChange(_listed(dataset, "cover"), of_covers.at(zone))
            if of_covers
            else None,
        )
        if "tolerant_sample_matrix" in own:
            entry = replace(entry, tolerant_matrix=Matrix(own["tolerant_sample_matrix"]))
        yield entry


def _scores(dataset: xr.Dataset, statistic: str, label: str) -> Scores[Score]:
    """The variables along zones and a dimension of statistics, with their marks of thin scores."""

    def with_marks(*dims: str) -> dict[str, Column]:
        return {
            name.removesuffix("_difference"): np.concatenate(
                [own, dataset.variables[f"{name}_thin"].values[:, None]], axis=1
            )
            for name, own in _along(dataset, "zone", *dims).items()
        }

    values = MetricValues(with_marks(statistic), with_marks(statistic, label))
    return Scores.along(Score, [*_listed(dataset, statistic), "thin"], values, axis=1)


def _points(
    recorded: Mapping[str, list[object]], entries: Sequence[Entry]
) -> dict[str, Sequence[object]]:
    """The points' columns. With several maps, each has its own after its name."""
    if not recorded:
        return {}
    columns: dict[str, Sequence[object]] = dict(recorded)
    names: dict[object, str] = dict(zip(*entries[0].classes[:2], strict=True))
    by_map = (np.array(columns.pop(side), object) for side in ("reference", "predicted"))
    are_dates = isinstance(columns["status"][0], list)
    by_date = {name: columns.pop(name) for name in ("status", "weight") if are_dates}
    for number, (entry, reference, predicted) in enumerate(zip(entries, *by_map, strict=True)):
        suffix = f"_{entry.name}" if len(entries) > 1 else ""
        columns |= {
            f"{name}{suffix}": np.array(own)[number].tolist() for name, own in by_date.items()
        }
        is_scored = np.array(columns[f"status{suffix}" if by_date else "status"]) == "scored"
        for side, codes in (("reference", reference), ("predicted", predicted)):
            columns[f"{side}{suffix}"] = codes
            columns[f"{side}_name{suffix}"] = list(map(names.get, codes))
        correct = np.where(is_scored, reference == predicted, np.array(None))
        columns[f"correct{suffix}"] = correct.tolist()
    return columns


def _changes(dataset: xr.Dataset) -> Result:
    result = change_result(ChangeArrays.of(dataset, _texts(dataset.attrs["dates"])))
    return result.with_notes(_texts(dataset.attrs["notes"]))


def _classes(dataset: xr.Dataset) -> Classes:
    codes = _listed(dataset, "label")
    colours = _listed(dataset, "colour") if "colour" in dataset.coords else []
    return Classes(codes, _listed(dataset, "name"), dict(zip(codes, colours, strict=False)))


def _strata(dataset: xr.Dataset) -> list[Stratum]:
    columns = (_listed(dataset, name) for name in ("stratum", "stratum_size", "stratum_samples"))
    return list(map(Stratum, *columns))


def _along(dataset: xr.Dataset, *dims: str) -> dict[str, Column]:
    variables = ((name, dataset.variables[name]) for name in dataset.data_vars)
    return {str(name): own.values for name, own in variables if own.dims == dims}


def _zonal(dataset: xr.Dataset) -> xr.Dataset:
    return dataset[[name for name in dataset.data_vars if "zone" in dataset[name].dims]]


def _narrowed(dataset: xr.Dataset, **labels: object) -> xr.Dataset:
    return dataset.sel({dim: label for dim, label in labels.items() if dim in dataset.dims})


def _listed(dataset: xr.Dataset, name: str) -> list[Any]:
    return list(dataset[name].values.tolist())


def _texts(attribute: Sequence[str] | str) -> list[str]:
    """NetCDF gives a list of one back as that one."""
    return list(np.atleast_1d(attribute).tolist())


_READERS = {"estimate": _estimates, "sample": _sample_plan, "change": _changes}
