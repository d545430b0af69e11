"""`segeval.tables`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from segeval.errors import InputError
from segeval.geo.crs import is_geographic
from segeval.model.counts import Counts, data_of
from segeval.model.layout import By
from segeval.model.provenance import input_paths
from segeval.model.score_counts import ScoreCounts, score_data_of
from segeval.notes import without_notes
from segeval.output import documents
from segeval.output.choice import with_choice
from segeval.output.documents import Document
from segeval.output.leaderboard import with_leaderboard
from segeval.output.model_documents import comparison_of
from segeval.output.sample_documents import DOCUMENTS, kind_of
from segeval.output.tables.data_table import DataTable
from segeval.output.tables.of_results import result_tables
from segeval.output.tables.points import checked_points
from segeval.output.writers.sheets import write_tables
from segeval.paths import StrPath
from segeval.stats.curves import precision_recall
from segeval.stats.evaluation import evaluate
from segeval.stats.jackknife import JackknifeBlock
from segeval.stats.proportions import Interval
from segeval.stats.tallies import Weight
from segeval.text import listing

if TYPE_CHECKING:
    import xarray as xr


def tables(
    result: Counts | ScoreCounts | xr.Dataset,
    path: StrPath,
    *,
    by: By | None = None,
    baseline: str | None = None,
    block: JackknifeBlock | None = None,
    confidence: float = 0.95,
    weight: Weight | None = None,
    interval: Interval = "adjusted",
    metric: str | None = None,
    metrics: str | Iterable[str] | None = None,
) -> None:
    """Write every table of a result, unrounded. An estimate's first is Olofsson's.

    Args:
        result: From `count`, `count_scores`, `estimate`, `sample`, `change` or `load`.
        path: An ``.xlsx`` workbook, or a new folder for a CSV file of each table.
        by: For counts, the units to list too.
        baseline: For counts of several maps, as in `compare`.
        block: For counts, as in `intervals`. Likewise `confidence`, `weight` and `interval`.
        metric: For the leaderboard of several maps, as in `leaderboard`. Likewise `metrics`.
    """
    document, sources = document_of(result, changed_settings(tables, locals()))
    points = checked_points(result) if kind_of(result) == "estimate" else {}  # type: ignore[arg-type]
    if points and is_geographic(getattr(result, "crs", None) or None):
        points = {{"x": "lon", "y": "lat"}.get(name, name): own for name, own in points.items()}
    write_tables(result_tables(document, DataTable.of_columns("Points", points)), path, sources)


def changed_settings(function: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The keyword arguments that differ from the function's defaults."""
    defaults = function.__kwdefaults__
    return {name: arguments[name] for name in defaults if arguments[name] != defaults[name]}


def document_of(result: Any, settings: Mapping[str, Any]) -> tuple[Document, list[str]]:
    """The document of any result, and the files that it came from."""
    testing = dict(settings)
    by, baseline, *choice = (testing.pop(k, None) for k in ("by", "baseline", "metric", "metrics"))
    with without_notes():
        if isinstance(result, Counts):
            data = data_of(result)
            document = documents.evaluation(evaluate(data, by, **testing))
            if len(data.maps) > 1 or baseline is not None:
                compared = comparison_of(result, baseline, None, testing, by)
                pairs = zip(document["maps"], compared["maps"], strict=True)
                document = compared | {"maps": [own | theirs for own, theirs in pairs]}
            document = with_leaderboard(with_choice(document, *choice), data, testing)
            return document, list(input_paths(data.all_runs))
        if isinstance(result, ScoreCounts) and settings.keys() <= {"by"}:
            scores = score_data_of(result)
            return documents.curves(scores, precision_recall(result), by), list(
                input_paths(scores.runs)
            )
    if settings:
        raise InputError(f"{listing(settings)} applies to Counts only.")
    if (kind := kind_of(result)) is None:
        raise InputError(
            "Expected the result of count, count_scores, estimate, sample or change, "
            f"not this {type(result).__name__}."
        )
    return DOCUMENTS[kind](result), list(result.encoding.get("sources", ()))
