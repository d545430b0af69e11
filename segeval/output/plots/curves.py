"""Precision-recall curves."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from segeval.errors import InputError
from segeval.model.legend import class_position
from segeval.model.scores import ScoreCounts, score_data_of
from segeval.output.plots import style
from segeval.output.plots.colours import colours_of
from segeval.output.plots.style import Chart
from segeval.output.words import number
from segeval.paths import StrPath
from segeval.results import Entry
from segeval.results.of_counts import curves_result

_MOST_NAMED = 12
_NAMED_AMONG_MANY = 6


def precision_recall(
    scores: ScoreCounts,
    *,
    label: int | str | None = None,
    ax: Axes | None = None,
    path: StrPath | None = None,
) -> Axes:
    """The curve of each class, or of the class `label`, with its baseline: its prevalence.

    Of more than twelve classes, the six with the lowest AUPRC are named and the rest are grey.
    """
    data = score_data_of(scores)
    result = curves_result(data)
    only = None if label is None else class_position(data.classes, data.legend, label)
    return curves_chart(result.first, only).show(ax, path, result.sources)


def curves_chart(entry: Entry, only: int | None = None) -> Chart:
    auprc, baseline = entry.scores.per_class["auprc"], entry.scores.per_class["baseline"]
    colours = colours_of(entry.classes)
    shown = [k for k in range(len(auprc)) if np.isfinite(auprc[k]) and only in (None, k)]
    if not shown:
        raise InputError("There is no curve to draw, as no scored pixel is a positive.")
    named = shown
    if len(shown) > _MOST_NAMED:
        named = sorted(shown, key=auprc.__getitem__)[:_NAMED_AMONG_MANY]

    def draw(ax: Axes) -> None:
        def curve(k: int, colour: str, width: float) -> Artist:
            # Average precision holds each precision back to the recall before it.
            precision, recall, _ = entry.curves[k]
            x, y = np.append(0, recall), np.append(precision[0], precision)
            return ax.plot(x, y, color=colour, linewidth=width, drawstyle="steps-pre")[0]

        others = [curve(k, "#cccccc", 0.5) for k in shown if k not in named]
        entries = []
        for k in named:
            line = curve(k, colours[k], 1.6)
            # A legend's colour may be as pale as the paper.
            line.set_path_effects([withStroke(linewidth=2.2, foreground=style.MUTED)])
            ax.axhline(baseline[k], color=colours[k], linewidth=1, linestyle="--")
            name = style.literal(entry.classes.names[k], 20)
            entries.append((line, f"{name} (AUPRC {number(auprc[k], 3)})"))
        if others:
            entries.append((others[0], f"{len(others):,} classes with higher AUPRC"))
        entries.append((style.mark("", style.MUTED, linestyle="--"), "Baseline (prevalence)"))
        ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.02), xlabel="Recall", ylabel="Precision")
        style.frame(ax, f"{style.literal(entry.name)}: precision against recall", "both")
        style.key(ax, entries, 2)

    return Chart(draw, (5.4, 4.4 + 0.1 * len(named)))
