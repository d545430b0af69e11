"""`segeval.report`."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from segeval.api.tables import changed_settings
from segeval.errors import InputError
from segeval.model.counts import Counts, data_of
from segeval.model.provenance import input_paths
from segeval.model.score_counts import ScoreCounts, score_data_of
from segeval.notes import Note, warn, without_notes
from segeval.output.files import write_output
from segeval.output.report.of_change import change_report
from segeval.output.report.of_counts import counts_report
from segeval.output.report.of_sample import sample_report
from segeval.output.report.of_scores import scores_report
from segeval.output.sample_documents import kind_of
from segeval.output.writers.html import render
from segeval.paths import StrPath
from segeval.stats.chosen import split_metrics
from segeval.stats.jackknife import JackknifeBlock
from segeval.stats.models import Models
from segeval.stats.proportions import Interval
from segeval.stats.tallies import Weight
from segeval.text import listing

if TYPE_CHECKING:
    import xarray as xr


def report(
    result: Counts | ScoreCounts | xr.Dataset,
    path: StrPath,
    *,
    baseline: str | None = None,
    extents: Iterable[int] | None = None,
    block: JackknifeBlock | None = None,
    confidence: float = 0.95,
    weight: Weight | None = None,
    min_gini: float | None = None,
    min_scored: float | None = None,
    seed: int = 0,
    interval: Interval = "adjusted",
    models: Models | None = None,
    metric: str | None = None,
    metrics: str | Iterable[str] | None = None,
    photos: StrPath | None = None,
) -> None:
    """Write every result as one HTML file that loads nothing from the network.

    Notes go into the report, and are not warned of. The worst tiles or images are pictured if the
    rasters are still as they were counted. The keyword arguments apply to `Counts` only.

    Args:
        result: From `count`, `count_scores`, `estimate`, `change`, `load` or `Counts.from_matrix`.
        path: The file to write.
        baseline: As in `compare`.
        extents: As in `reproducibility`. Likewise `min_gini`, `min_scored` and `seed`.
        block: As in `intervals`. Likewise `confidence`, `weight`, `interval` and `models`.
        metric: As in `leaderboard`. Likewise `metrics`. These two apply to an estimate too.
        photos: A folder or a file of imagery, to put under the worst tiles or images.
    """
    extents = None if extents is None else tuple(extents) or None
    metrics = None if metrics is None else split_metrics(metrics)
    changed = changed_settings(report, locals())
    choice = {"metric": metric, "metrics": metrics}
    idle = [name for name in changed if kind_of(result) != "estimate" or name not in choice]
    if idle and not isinstance(result, Counts):
        text = f"{listing(idle)} has no effect on this report, as it applies to Counts only."
        warn([Note("no effect", text)])
    with without_notes():
        if isinstance(result, Counts):
            data = data_of(result)
            if baseline is not None and baseline not in (models or ()):
                changed["baseline"] = data.maps[data.map_position(baseline)]
            sources = [*input_paths(data.all_runs), *([os.fspath(photos)] if photos else [])]
            page = counts_report(data, changed)
        elif isinstance(result, ScoreCounts):
            scores = score_data_of(result)
            sources, page = list(input_paths(scores.runs)), scores_report(scores)
        elif (kind := kind_of(result)) in ("estimate", "change"):
            sources = result.encoding.get("sources", [])
            page = change_report(result) if kind == "change" else sample_report(result, **choice)
        else:
            raise InputError(
                "A report takes the result of count, count_scores, estimate or change, "
                f"not this {type(result).__name__}."
            )
    with write_output(path, "report", sources) as draft:
        draft.write_text(render(*page), encoding="utf-8")
