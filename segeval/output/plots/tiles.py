"""A metric by tile, in the scene's coordinates."""

from functools import partial

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from segeval.geo.crs import crs_name, is_geographic
from segeval.model.counts import Counts
from segeval.model.provenance import input_paths
from segeval.output.plots import FLOOR, Tiles, describe_units, metric_title, style, too_few, view_of
from segeval.output.plots.style import Chart
from segeval.output.words import is_count
from segeval.paths import StrPath
from segeval.stats.registry import METRICS
from segeval.stats.scores import ChosenMetric

_UNUSED = "#c4c4c4"


def tile_map(
    counts: Counts,
    metric: str = "mice",
    *,
    map: str | None = None,
    label: int | str | None = None,
    extent: int | None = None,
    ax: Axes | None = None,
    path: StrPath | None = None,
) -> Axes:
    """A metric in each tile of one scene. A class metric needs a `label`.

    Tiles that the metric's spread does not use are grey. Those with no scored
    pixel are blank, and the map is cropped to the rest.
    """
    view = view_of(counts, map)
    chart = _chart(Tiles.of(view, extent), ChosenMetric.of(view.data, metric, label), view.name)
    return chart.show(ax, path, input_paths(view.data.all_runs))


def _colour_scale(metric: str) -> tuple[Colormap, float]:
    """The colours of a metric, and the value that they start at. All but counts end at 1."""
    if METRICS[metric].bounds[0] < 0:
        return mpl.colormaps["RdYlBu"], FLOOR
    return mpl.colormaps["viridis"], 0.0


def _chart(tiles: Tiles, metric: ChosenMetric, name: str) -> Chart:
    values, used, grid = metric.values(tiles.formulas), tiles.used(metric), tiles.grid
    if not used.any():
        raise too_few(tiles.level, 0, 1)
    most = max(values.max(), 1) if is_count(metric.name) else 1
    x, y = tiles.corners()
    degrees = is_geographic(grid.crs)
    aspect = 1 / max(np.cos(np.radians(y.mean())), 0.1) if degrees else 1.0
    shape = float(np.clip(aspect * np.ptp(y) / np.ptp(x), 0.3, 2))
    width = min(4.6, 5.5 / shape)

    def draw(ax: Axes) -> None:
        colours, least = _colour_scale(metric.name)
        grey = ListedColormap([_UNUSED])
        # As vectors, thousands of tiles make a slow file with seams between them.
        ax.pcolormesh(x, y, tiles.gridded(tiles.pixels, ~used), cmap=grey, rasterized=True)
        mesh = ax.pcolormesh(
            x, y, tiles.gridded(values, used), cmap=colours, vmin=least, vmax=most, rasterized=True
        )
        ax.figure.colorbar(
            mesh,
            cax=ax.inset_axes((1 + 0.12 / width, 0, 0.14 / width, 1)),
            label=style.literal(metric_title(metric, tiles.level.view.data), 48),
            extend="min" if values[used].min() < least else "neither",
            ticks=MaxNLocator(5, integer=True)
            if is_count(metric.name)
            else np.linspace(least, 1, 5),
        )
        ax.set_aspect(aspect)
        ax.ticklabel_format(style="plain", useOffset=False)
        ax.xaxis.set_major_locator(MaxNLocator(4))
        ax.tick_params(labelsize="small")
        if grid.transform is None:
            ax.set(xlabel="Column", ylabel="Row", ylim=(y.max(), y.min()))
        else:
            across, up = ("Longitude", "Latitude") if degrees else ("x", "y")
            ax.set(xlabel=f"{across} ({style.literal(crs_name(grid.crs))})", ylabel=up)
        style.frame(ax, f"{style.literal(name)}: {used.sum():,} {describe_units(tiles.level)}")
        entries, swatch = [], partial(Patch, edgecolor=style.MUTED)
        if not used.all():
            entries.append((swatch(facecolor=_UNUSED), f"Not used ({(~used).sum():,})"))
        if len(used) < x[1:, 1:].size:
            entries.append((swatch(facecolor="white"), "No scored pixel"))
        if entries:
            style.key(ax, entries, 2)

    return Chart(draw, (width + 1.9, width * shape + 1.3))
