"""What each class gained and lost between two dates."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from segeval.errors import InputError, check_choice
from segeval.model.layout import Zone
from segeval.output.plots import style
from segeval.output.plots.areas import in_zone
from segeval.output.plots.chart import WIDTH, Chart
from segeval.output.views.change import amounts
from segeval.paths import StrPath
from segeval.results import Entry
from segeval.results.of_datasets import dataset_result

if TYPE_CHECKING:
    import xarray as xr


def change(
    result: xr.Dataset,
    *,
    step: str | None = None,
    zone: Zone | None = None,
    ax: Axes | None = None,
    path: StrPath | None = None,
) -> Axes:
    """Each class's gain, loss and net change, from `segeval.change`.

    `step` is one of the result's, such as ``"2013 to 2018"``. By default it is first to last.
    """
    found = dataset_result(result, "change")
    steps = {own.name: own for own in found.entries}
    check_choice("step", step, None, *steps)
    entry = in_zone(found.entries[-1] if step is None else steps[step], zone)
    return change_chart(entry).show(ax, path, found.sources)


def change_chart(step: Entry) -> Chart:
    (cells, unit), per_class = amounts(step), step.scores.per_class
    if not len(shown := np.flatnonzero(cells.sum(axis=0) + cells.sum(axis=1))):
        raise InputError("No pixel there has a class at both dates.")
    gain, loss, net = (per_class[f"{name}_{unit}"][shown] for name in ("gain", "loss", "net"))
    rows, reach = np.arange(len(shown)), 1.05 * max(gain.max(), loss.max()) or 1
    look: dict[str, Any] = {"markerfacecolor": "white", "markersize": 5}

    def draw(ax: Axes) -> None:
        ax.barh(rows, gain, 0.65, color=style.BLUE)
        ax.barh(rows, -loss, 0.65, color=style.ORANGE)
        ax.axvline(0, color=style.INK, linewidth=0.8)
        ax.plot(net, rows, "D", color=style.INK, **look)
        style.class_rows(ax, *style.labels_of(step.classes, shown))
        ax.set(xlim=(-reach, reach), xlabel="Change, ha" if unit == "ha" else "Change, pixels")
        ax.locator_params("x", nbins=5)
        ax.xaxis.set_major_formatter("{x:,.10g}")
        style.frame(ax, style.literal(step.name, 64), "x")
        bars = [(Patch(color=style.ORANGE), "Loss"), (Patch(color=style.BLUE), "Gain")]
        style.key(ax, [*bars, (style.mark("D", style.INK, **look), "Net")], 3)

    return Chart(draw, (WIDTH, style.rows_height(len(rows))))
