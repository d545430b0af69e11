"""`segeval.leaderboard`."""

from __future__ import annotations

import io
from dataclasses import dataclass
from typing import TYPE_CHECKING, Unpack

from segeval.errors import InputError
from segeval.model.counts import Counts, data_of
from segeval.options import takes
from segeval.options.analysis import LeaderboardOptions
from segeval.output.views import leaderboard as view
from segeval.output.writers import write_blocks
from segeval.results import Ranks, Result
from segeval.results.of_counts import Analysis
from segeval.stats.comparison import Standing

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, repr=False)
class Leaderboard:
    """Maps or models, ranked. It prints as the command's table, and a notebook renders it."""

    _result: Result
    _ranks: Ranks

    @property
    def names(self) -> tuple[str, ...]:
        """The maps or the models, with the best first."""
        return tuple(self._ranks.rows)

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

        result, ranks = self._result, self._ranks
        dims = "model" if result.models else "map", "metric"
        variables = {
            key: (dims, [[getattr(score, key) for score in row] for row in ranks.rows.values()])
            for key in Standing._fields
        }
        labels = [metric.label(result.classes.codes) for metric in ranks.metrics]
        attrs = {
            "metric": labels[0],
            **ranks.method.facts,
            "rare_classes": ranks.rare_classes,
            "notes": list(result.notes),
        }
        return xr.Dataset(variables, {dims[0]: list(self.names), "metric": labels}, attrs)

    def __repr__(self) -> str:
        return self._written("table").rstrip()

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def _written(self, form: str) -> str:
        text = io.StringIO()
        write_blocks(form, view.leaderboard(self._result), text)
        return text.getvalue()


@takes(LeaderboardOptions)
def leaderboard(counts: Counts, **options: Unpack[LeaderboardOptions]) -> Leaderboard:
    """Rank maps or models, and test each of their scores against the best.

    The best is picked from these same scores, so the p-values are adjusted for every pair.

    Args:
        counts: Counts of two or more maps.
    """
    result = Analysis.of(data_of(counts), options).ranking()
    if result.ranks is None:
        raise InputError(
            f"A leaderboard needs two or more {'models' if result.models else 'maps'}."
        )
    return Leaderboard(result, result.ranks)
