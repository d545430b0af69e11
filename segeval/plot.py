"""Figures for papers and notebooks, on matplotlib.

Each function returns its `Axes`, needs no display, and takes two keywords:

- ``ax``: the axes to draw on. By default a new figure of a size that suits the data.
- ``path``: a PNG, SVG or PDF file to save the figure as, whole or not at all.

``map`` names one of several maps (by default the first), ``label`` is a class's code or name, and
``extent`` is the side of a tile in pixels (by default the counts' own tile, or whole images).
Too little data for a figure is an `InputError`.
"""

from segeval.output.plots.curves import precision_recall
from segeval.output.plots.dates import by_date
from segeval.output.plots.matrix import confusion
from segeval.output.plots.rows import areas, change, class_ice, differences
from segeval.output.plots.spread import (
    against_prevalence,
    runs_and_places,
    spread_by_extent,
    spread_by_grain,
    variance_split,
)
from segeval.output.plots.tiles import tile_map

__all__ = [
    "against_prevalence",
    "areas",
    "by_date",
    "change",
    "class_ice",
    "confusion",
    "differences",
    "precision_recall",
    "runs_and_places",
    "spread_by_extent",
    "spread_by_grain",
    "tile_map",
    "variance_split",
]
