"""The data that the page's script draws a tile map from."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from matplotlib.colors import to_hex

from segeval.arrays import Floats
from segeval.errors import InputError
from segeval.output.blocks import Block, Widget, aside
from segeval.output.plots.subject import describe_units, main_metrics, metric_title
from segeval.output.plots.tiles import UNUSED, Tiles, colour_scale
from segeval.output.words import is_count
from segeval.stats.registry import METRICS, metric_names
from segeval.stats.reproducibility.levels import MapView
from segeval.stats.scores import MAIN_OVERALL, ChosenMetric
from segeval.text import distinct, printable

# Limits that keep the file small enough to send.
_MOST_TILES = 25_000
_MOST_CLASS_VALUES = 150_000
_SHADES = 41


def tile_map_blocks(
    view: MapView, extent: int | None, lead: ChosenMetric | None
) -> Iterator[Block]:
    data = view.data
    try:
        tiles = Tiles(view, extent)
    except InputError as error:
        yield aside(f"There is no tile map. {error}")
        return
    while len(tiles.numbers) > _MOST_TILES:
        tiles = Tiles(view, 2 * tiles.level.units.side)
    if not len(tiles.level.numbers):
        yield aside("There is no tile map. No tile has enough scored pixels.")
        return
    metrics = main_metrics(data)
    metrics += map(ChosenMetric, metric_names(MAIN_OVERALL, tiles.formulas.measures))
    present = np.flatnonzero(tiles.level.whole.prevalence).tolist()
    by_class = [ChosenMetric(name, k) for k in present for name in ("recall_ice", "precision_ice")]
    if len(by_class) * len(tiles.numbers) <= _MOST_CLASS_VALUES:
        metrics += by_class
    if lead and METRICS[lead.name].needs != "scores" and not is_count(lead.name):
        metrics = list(distinct([lead, *metrics]))
    rows, cols = tiles.places
    content = {
        "side": tiles.level.units.side,
        "transform": tiles.grid.transform,
        "rows": rows.tolist(),
        "cols": cols.tolist(),
        "scored": tiles.pixels.tolist(),
        "unused": UNUSED,
        "scales": {metric.name: _scale(metric.name) for metric in metrics},
        "metrics": [
            {
                "name": metric.name,
                "title": printable(metric_title(metric, data)),
                "values": _rounded(metric.values(tiles.formulas)),
                "used": "".join(map(str, tiles.used(metric).astype(int))),
            }
            for metric in metrics
        ],
    }
    yield Widget("tile_map", content)
    yield aside(
        f"The squares are {describe_units(tiles.level)}, in the raster's own rows and columns. "
        "Grey ones are not used: too little of them is scored, the metric is undefined there, or "
        "they are so nearly one class that ICE swings without bound. Blank ones have no scored "
        "pixel."
    )


@cache
def _scale(metric: str) -> dict[str, object]:
    colours, least = colour_scale(metric)
    return {"least": least, "shades": [to_hex(colours(at)) for at in np.linspace(0, 1, _SHADES)]}


def _rounded(values: Floats) -> list[float | None]:
    """To three places, but with a fourth for what would else pass for 0 or 1."""
    rounded = values.round(3)
    is_near_bound = np.isin(rounded, (0, 1)) & (np.abs(values - rounded) > 1e-14)
    rounded = np.where(is_near_bound, rounded + np.sign(values - rounded) * 1e-4, rounded)
    return list(np.where(np.isfinite(values), rounded, np.array(None)).tolist())
