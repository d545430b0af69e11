"""A metric by tile, in the scene's coordinates."""

from functools import partial

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.geo.crs import crs_name, is_geographic
from segeval.model.counts import Counts
from segeval.model.provenance import input_paths
from segeval.output.plots import describe_units, metric_title, style, too_few, view_of
from segeval.output.plots.style import Chart
from segeval.output.words import is_count
from segeval.paths import StrPath
from segeval.stats.registry import METRICS
from segeval.stats.reproducibility.levels import Level, MapView
from segeval.stats.scores import ChosenMetric

UNUSED = "#c4c4c4"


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
    chart = _chart(Tiles(view, extent), ChosenMetric.of(view.data, metric, label), view.name)
    return chart.show(ax, path, input_paths(view.data.all_runs))


def colour_scale(metric: str) -> tuple[Colormap, float]:
    """The colours of a metric, and the value that they start at. All but counts end at 1."""
    if METRICS[metric].bounds[0] < 0:
        return mpl.colormaps["RdYlBu"], style.FLOOR
    return mpl.colormaps["viridis"], 0.0


class Tiles:
    """Every tile of one scene that has a scored pixel, whether it is used or not."""

    def __init__(self, view: MapView, extent: int | None) -> None:
        if (images := len(view.data.layout.images)) > 1:
            raise InputError(f"A tile map covers one scene, and these counts have {images:,}.")
        self.level = Level(view, view.data.layout.units("tile", extent))
        self.numbers, self.pixels, self.formulas = self.level.occupied
        self.grid = view.data.layout.images[0].grid
        self.places = self.level.units.tiles(self.numbers)[1:]  # each one's row and column

    def used(self, metric: ChosenMetric) -> Column:
        # These hold in any tile, however few pixels it has.
        if is_count(metric.name) or metric.name in ("accuracy", "error_rate"):
            return np.ones(len(self.numbers), bool)
        return np.isin(self.numbers, self.level.numbers[self.level.judged(metric)])

    def corners(self) -> tuple[Floats, Floats]:
        """The x and y of the tiles' corners, within the box that holds them all."""
        rows, cols = (
            np.minimum(np.arange(axis.min(), axis.max() + 2) * self.level.units.side, pixels)
            for axis, pixels in zip(self.places, self.grid.shape, strict=True)
        )
        return self.grid.to_world(*np.meshgrid(cols, rows))

    def gridded(self, values: Column, where: Column) -> Floats:
        rows, cols = (axis - axis.min() for axis in self.places)
        cells = np.full((rows.max() + 1, cols.max() + 1), np.nan)
        cells[rows[where], cols[where]] = values[where]
        return cells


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
        colours, least = colour_scale(metric.name)
        grey = ListedColormap([UNUSED])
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
            entries.append((swatch(facecolor=UNUSED), f"Not used ({(~used).sum():,})"))
        if len(used) < x[1:, 1:].size:
            entries.append((swatch(facecolor="white"), "No scored pixel"))
        if entries:
            style.key(ax, entries, 2)

    return Chart(draw, (width + 1.9, width * shape + 1.3))
