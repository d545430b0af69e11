"""Evaluate classified rasters and segmentation masks against reference labels.

The names in `__all__` and the modules `plot` and `torch` are the public interface. They load on
first use, since importing the numerical libraries takes longer than most scans.
"""

import importlib as _importlib
import typing as _typing

__version__ = "0.1.0"

if _typing.TYPE_CHECKING:
    from segeval import plot as plot
    from segeval import torch as torch
    from segeval.api.counting import count
    from segeval.api.estimating import estimate
    from segeval.api.mapping import error_map, tile_map
    from segeval.api.reporting import report
    from segeval.api.scoring import count_scores
    from segeval.counts import Counts
    from segeval.errors import (
        ClusterError,
        FileError,
        InputError,
        MissingExtraError,
        SegevalError,
        SegevalWarning,
    )
    from segeval.legend import Legend
    from segeval.score_counts import ScoreCounts
    from segeval.stats.comparison import compare
    from segeval.stats.curves import precision_recall
    from segeval.stats.intervals import intervals
    from segeval.stats.metrics import metrics
    from segeval.stats.reproducibility import reproducibility
    from segeval.stats.scorers import mice_score, precision_ice_score, recall_ice_score
    from segeval.store import load, save

__all__ = [
    "ClusterError",
    "Counts",
    "FileError",
    "InputError",
    "Legend",
    "MissingExtraError",
    "ScoreCounts",
    "SegevalError",
    "SegevalWarning",
    "compare",
    "count",
    "count_scores",
    "error_map",
    "estimate",
    "intervals",
    "load",
    "metrics",
    "mice_score",
    "precision_ice_score",
    "precision_recall",
    "recall_ice_score",
    "report",
    "reproducibility",
    "save",
    "tile_map",
]

_SUBMODULES = ("plot", "torch")
_HOMES = {
    "api.counting": "count",
    "api.estimating": "estimate",
    "api.mapping": "error_map tile_map",
    "api.reporting": "report",
    "api.scoring": "count_scores",
    "counts": "Counts",
    "errors": "ClusterError FileError InputError MissingExtraError SegevalError SegevalWarning",
    "legend": "Legend",
    "score_counts": "ScoreCounts",
    "stats.comparison": "compare",
    "stats.curves": "precision_recall",
    "stats.intervals": "intervals",
    "stats.metrics": "metrics",
    "stats.reproducibility": "reproducibility",
    "stats.scorers": "mice_score precision_ice_score recall_ice_score",
    "store": "load save",
}


def __getattr__(name: str) -> object:
    if name in _SUBMODULES:
        return _importlib.import_module(f"{__name__}.{name}")
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(_importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "plot"]
