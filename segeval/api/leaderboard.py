"""`segeval.leaderboard`."""

from __future__ import annotations

import io
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from segeval.errors import InputError
from segeval.model.counts import Counts, data_of
from segeval.output.choice import with_choice
from segeval.output.documents import Document, evaluation
from segeval.output.leaderboard import with_leaderboard
from segeval.output.model_documents import with_models
from segeval.output.views import leaderboard as view
from segeval.output.writers import write
from segeval.stats.evaluation import pooled_evaluation
from segeval.stats.jackknife import JackknifeBlock
from segeval.stats.models import Models
from segeval.stats.proportions import Interval
from segeval.stats.tallies import Weight

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, repr=False)
class Leaderboard:
    """Maps or models, ranked. It prints as the command's table, and a notebook renders it."""

    _document: Document

    @property
    def names(self) -> tuple[str, ...]:
        """The maps or the models, with the best first."""
        return tuple(row["name"] for row in self._document["leaderboard"]["rows"])

    def to_markdown(self) -> str:
        """The verdict and the table, as GitHub-flavoured Markdown."""
        return self._written("markdown")

    def to_latex(self) -> str:
        """The verdict and the table, as LaTeX to paste into a document."""
        return self._written("latex")

    def to_dataset(self) -> xr.Dataset:
        """The table, along ``map`` or ``model``, and ``metric``, whose first is what ranks them.

        It has ``value``, ``difference`` from the best, ``p``, ``thin`` and ``standing``, which is
        "best", "tied", "behind" or "untested".
        """
        import xarray as xr

        board = dict(self._document["leaderboard"])
        scores = [row["scores"] for row in board.pop("rows")]
        dims = "model" if "models" in self._document else "map", "metric"
        variables = {
            key: (dims, [[score[key] for score in row.values()] for row in scores])
            for key in scores[0][board["metric"]]
        }
        coords = {dims[0]: list(self.names), "metric": list(scores[0])}
        return xr.Dataset(variables, coords, board | {"notes": self._document["notes"]})

    def __repr__(self) -> str:
        return self._written("table").rstrip()

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def _written(self, form: str) -> str:
        write(form, self._document, view.leaderboard(self._document), text := io.StringIO())
        return text.getvalue()


def leaderboard(
    counts: Counts,
    *,
    metric: str | None = None,
    metrics: str | Iterable[str] | None = None,
    models: Models | None = None,
    block: JackknifeBlock | None = None,
    confidence: float = 0.95,
    weight: Weight | None = None,
    interval: Interval = "adjusted",
) -> Leaderboard:
    """Rank maps or models, and test each of their scores against the best.

    The best is picked from these same scores, so the p-values are adjusted for every pair.

    Args:
        counts: Counts of two or more maps.
        metric: What to rank by, such as ``"mean_iou"`` or ``"iou:Car"``. By default MICE, or the
            foreground's IoU in binary masks.
        metrics: The other columns. A class metric with no class gives a column for each class.
        models: As in `intervals`. Likewise `block`, `confidence`, `weight` and `interval`.
    """
    data = data_of(counts)
    testing: dict[str, Any] = {"block": block, "confidence": confidence, "interval": interval}
    pooled, testing["weight"] = pooled_evaluation(data, weight), weight
    document = with_choice(evaluation(pooled), metric, metrics)
    if models is not None:
        document = with_models(document, counts, models, testing)
    document = with_leaderboard(document, data, testing)
    if "leaderboard" not in document:
        raise InputError(f"A leaderboard needs two or more {'models' if models else 'maps'}.")
    return Leaderboard(document)
