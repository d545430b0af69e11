"""What `--model` adds to the document of each analysis."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from segeval.model.counts import Counts, data_of
from segeval.model.layout import By
from segeval.notes import as_texts
from segeval.output.documents import (
    Document,
    by_statistic,
    differences,
    differences_in,
    evaluation,
    narrowed,
    tested_metrics,
    with_unit_differences,
)
from segeval.stats.comparison import compare
from segeval.stats.evaluation import evaluate
from segeval.stats.intervals import intervals
from segeval.stats.jackknife import block_facts
from segeval.stats.models import Models, find_runs

if TYPE_CHECKING:
    import xarray as xr


def with_models(
    document: Document, counts: Counts, models: Models, settings: Mapping[str, Any]
) -> Document:
    """Add each model's mean, spread and interval. `settings` are those of `segeval.intervals`."""
    data = data_of(counts)
    result = intervals(counts.select(grain=data.grains[0]), models=models, **settings)
    entries = []
    for name, runs in find_runs(data, models).items():
        own = result.sel(model=name)
        entry: Document = {"name": name, "runs": [data.maps[map] for map in runs]}
        for key, per_class in (("overall", False), ("per_class", True)):
            entry[key] = {m: by_statistic(own, m) for m in tested_metrics(own, per_class=per_class)}
        entries.append(entry)
    facts = block_facts(result.attrs)
    notes = list(as_texts([*document["notes"], *result.attrs["notes"]]))
    return document | facts | {"notes": notes, "models": entries}


def _with_differences(document: Document, gaps: xr.Dataset) -> Document:
    """Add each model's difference from the baseline, from `segeval.compare` with models."""
    baseline, first = gaps.attrs["baseline"], gaps.isel(grain=0, missing_dims="ignore")
    entries = [
        entry
        if entry["name"] == baseline
        else entry | differences_in(first.sel(model=entry["name"]))
        for entry in document["models"]
    ]
    return document | {"models": entries, "baseline_model": baseline}


def with_deviations(document: Document, result: xr.Dataset) -> Document:
    """Add each model's spreads at the maps' levels, from `segeval.reproducibility` with models."""

    def level_of(model: str, level: Document) -> Document:
        name = f"tile {level['extent']}" if level["extent"] else level["across"]
        own = narrowed(result, model=model, level=name, grain=level["grain"])
        return {key: level[key] for key in ("across", "grain", "extent", "units", "used")} | {
            key: {
                m: _between(by_statistic(own, f"{m}_sd", "between"))
                for m in tested_metrics(level[key])
            }
            for key in ("metrics", "per_class")
        }

    levels = document["maps"][0]["levels"]
    entries = [
        entry | {"levels": [level_of(entry["name"], level) for level in levels]}
        for entry in document["models"]
    ]
    return document | {"models": entries}


def _between(deviations: Any) -> Any:
    if isinstance(deviations, list):
        return list(map(_between, deviations))
    return {f"sd_between_{kind}": value for kind, value in deviations.items()}


def comparison_of(
    counts: Counts,
    baseline: str | None,
    models: Models | None,
    settings: Mapping[str, Any],
    by: By | None = None,
) -> Document:
    """The comparison of the maps one by one, with that of any models added."""
    data = data_of(counts)
    if by is not None:
        gaps = compare(counts, baseline, by=by, models=models, **settings)
        by_unit = evaluation(evaluate(data, by, **settings))
        return with_unit_differences(comparison_of(counts, baseline, None, settings), by_unit, gaps)
    if models is None:
        return differences(data, compare(counts, baseline, **settings))
    gaps = compare(counts, baseline, models=models, **settings)
    if baseline is None or baseline in models:
        baseline = data.maps[find_runs(data, models)[gaps.attrs["baseline"]][0]]
    of_maps = differences(data, compare(counts, baseline, **settings))
    del of_maps["scope"]
    return _with_differences(with_models(of_maps, counts, models, settings), gaps)
