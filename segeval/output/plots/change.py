"""What each class gained and lost between two dates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from segeval.errors import InputError, check_choice
from segeval.model.zones import Zone
from segeval.output.documents import Document
from segeval.output.plots import style
from segeval.output.plots.areas import dataset_colours, zone_in
from segeval.output.plots.chart import WIDTH, Chart
from segeval.output.sample_documents import changes, check_kind
from segeval.output.views.change import amounts, describe_step
from segeval.paths import StrPath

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
    check_kind(result, "change")
    steps = {describe_step(own): own for own in changes(result)["transitions"]}
    check_choice("step", step, None, *steps)
    title = list(steps)[-1] if step is None else step
    part = steps[title] | zone_in(steps[title], zone)
    chart = change_chart(
        part, dataset_colours(result), title if zone is None else f"{title} in {zone}"
    )
    return chart.show(ax, path, result.encoding.get("sources", ()))


def change_chart(step: Document, colours: Sequence[str], title: str) -> Chart:
    (cells, unit), per_class = amounts(step), step["per_class"]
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
        style.class_rows(ax, step["names"][shown], np.array(colours)[shown].tolist())
        ax.set(xlim=(-reach, reach), xlabel="Change, ha" if unit == "ha" else "Change, pixels")
        ax.locator_params("x", nbins=5)
        ax.xaxis.set_major_formatter("{x:,.10g}")
        style.frame(ax, style.literal(title, 64), "x")
        bars = [(Patch(color=style.ORANGE), "Loss"), (Patch(color=style.BLUE), "Gain")]
        style.key(ax, [*bars, (style.mark("D", style.INK, **look), "Net")], 3)

    return Chart(draw, (WIDTH, style.rows_height(len(rows))))
