"""How the objects' score falls as a match is asked to be closer."""

from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from segeval.output.plots import style
from segeval.output.plots.colours import series_colour
from segeval.output.plots.style import Chart
from segeval.results import Entry

_MARKERS = "os^Dv"


def matching_chart(entries: Sequence[Entry]) -> Chart:
    names = style.literals([entry.name for entry in entries])

    def draw(ax: Axes) -> None:
        lines: list[tuple[Artist, str]] = []
        for number, entry in enumerate(entries):
            if matching := entry.matching:
                colour, marker = series_colour(number), _MARKERS[number % len(_MARKERS)]
                (line,) = ax.plot(
                    matching.thresholds,
                    matching.accuracy,
                    color=colour,
                    marker=marker,
                    markersize=4,
                )
                lines.append((line, names[number]))
                ax.set_xticks(matching.thresholds)
        ax.set(ylim=(-0.02, 1.02), xlabel="IoU that a match must be over")
        ax.set_ylabel("Found / (found + missed + false)")
        style.frame(ax, "Object accuracy against the threshold", "both")
        if len(lines) > 1:
            style.key(ax, lines, 3)

    return Chart(draw, (style.WIDTH, 3.8))
