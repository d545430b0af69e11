"""What is measured besides the confusion, and over what widths."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from segeval.errors import InputError
from segeval.geo.grid import Grid
from segeval.geo.voxels import distance_spacing
from segeval.options import Limits, changed, declared
from segeval.options.measures import (
    DEFAULT_WIDTHS,
    MEASURE_OPTIONS,
    MOST_BOUNDARY_WIDTH,
    OF_ONE_CLASS,
    OF_OUTLINES,
    Erosion,
    MeasureOptions,
    Width,
)
from segeval.text import as_flag, distinct, listing

MEASURES = tuple(MEASURE_OPTIONS)  # each has a table, beside that of the confusion
IOU_UNIT = 2**27  # the IoU of matched objects is (iou_high + iou_low / IOU_UNIT) / IOU_UNIT
THRESHOLDS = tuple(step / 20 for step in range(10, 20))  # of the IoU, at which matches are counted


@dataclass(frozen=True)
class Spatial:
    """The erosion and the measures of a scan.

    Attributes:
        settings: The options that are set, with the first of each measure among them.
        cut_at_unscored: Whether unscored pixels made edges and cut objects, as in runs that
            segeval 0.2.0 saved. It is no option.
    """

    settings: tuple[tuple[str, Any], ...] = ()
    cut_at_unscored: bool = field(default=False, compare=False)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Spatial:
        """From these options. Others are passed over."""
        settings, given = changed(Erosion, options), changed(MeasureOptions, options)
        # Two measures share the tolerance of edges. Given alone, it stands for the first.
        idle = "boundary" if "distances" in given else "distances"
        for measure, group in MEASURE_OPTIONS.items():
            own = {name: given[name] for name in declared(group) if name in given}
            if own and (measure != idle or own.keys() != {"boundary_tolerance"}):
                stated = {k: v for k, v in own.items() if DEFAULT_WIDTHS.get(k) != Width(v)}
                settings |= {measure: True} | stated
        if settings.get("object_iou") == THRESHOLDS[0]:
            del settings["object_iou"]
        spatial = cls(tuple(settings.items()))
        if spatial.erode:
            spatial.refuse("--erode, which removes the edges", (*OF_OUTLINES, "multilabel"))
        if "multilabel" in settings:
            spatial.refuse("--multilabel", spatial.of_one_class)
        if "boundary" in settings and "boundary_tolerance" in settings:
            Limits(0, MOST_BOUNDARY_WIDTH).checked(
                "boundary_tolerance", given["boundary_tolerance"]
            )
        return spatial

    @cached_property
    def options(self) -> dict[str, Any]:
        """The settings, as a run records them."""
        return dict(self.settings)

    @property
    def erode(self) -> float | None:
        return self.options.get("erode")

    @property
    def of_instances(self) -> bool:
        return "instances" in self.options

    @property
    def object_iou(self) -> float:
        threshold: float = self.options.get("object_iou", THRESHOLDS[0])
        return threshold

    @property
    def of_one_class(self) -> list[str]:
        """Those of its measures that need one class for each pixel. Instances may overlap."""
        found = [name for name in OF_ONE_CLASS if name in self.options]
        return [name for name in found if not (name == "objects" and self.of_instances)]

    @cached_property
    def measures(self) -> tuple[str, ...]:
        return tuple(name for name in MEASURES if name in self.options)

    def refuse(self, other: str, measures: Iterable[str] = MEASURES) -> None:
        if clashing := [as_flag(name) for name in measures if name in self.options]:
            raise InputError(f"{clashing[0]} has no meaning with {other}. Drop one of them.")

    def differences(self, other: Spatial) -> list[str]:
        """The measures that the two did not take, or not in the same way."""
        return [
            measure
            for measure, group in MEASURE_OPTIONS.items()
            if changed(group, self.options) != changed(group, other.options)
            or (measure in OF_OUTLINES and self.cut_at_unscored != other.cut_at_unscored)
        ]

    def without(self, measures: Iterable[str]) -> Spatial:
        groups = (Erosion, *(MEASURE_OPTIONS[own] for own in set(self.measures) - set(measures)))
        kept = {name for group in groups for name in declared(group)}
        rest = Spatial(tuple(item for item in self.settings if item[0] in kept))
        return rest.as_cut() if self.cut_at_unscored else rest

    def as_cut(self) -> Spatial:
        """The same, of counts in which unscored pixels cut any boundaries and objects."""
        return replace(self, cut_at_unscored=not set(OF_OUTLINES).isdisjoint(self.measures))

    def widths(self, grids: Iterable[Grid]) -> dict[str, float | list[float]]:
        """What was used. A default that differs from image to image is a list."""
        used = {name: value for name, value in self.settings if value is not True}
        names = [name for own in self.measures for name in declared(MEASURE_OPTIONS[own])]
        if with_defaults := [name for name in names if name in DEFAULT_WIDTHS]:
            kinds = {(g.shape, g.crs, g.spacing, g.transform and g.resolution): g for g in grids}
            for name in with_defaults:
                values = sorted(distinct(self.width(name, grid) for grid in kinds.values()))
                used[name] = values[0] if len(values) == 1 else values
        return used

    def describe(self, widths: Mapping[str, Any]) -> str:
        """These widths of it or, for a measure that has none, its flag."""
        own = describe_widths(widths) or listing(map(as_flag, self.measures)) or "none"
        return f"--instances, {own}" if self.of_instances and "min_object" in widths else own

    def width(self, name: str, grid: Grid) -> float:
        """An option's value in an image on this grid."""
        if name in self.options:
            given: float = self.options[name]
            return given
        pixels, of_the_diagonal, with_a_spacing = DEFAULT_WIDTHS[name]
        is_a_distance = with_a_spacing and "distances" in self.options
        if with_a_spacing and grid.spacing:
            return with_a_spacing
        if grid.crs and is_a_distance:
            return float(f"{pixels * max(distance_spacing(grid)):.7g}")
        if grid.crs or of_the_diagonal is None:
            return pixels
        width = max(1, of_the_diagonal * math.hypot(*grid.shape))
        limits = declared(MeasureOptions)[name].limits
        if limits and limits.whole:
            width = round(width)
        if width > MOST_BOUNDARY_WIDTH and "boundary" in self.options:
            raise InputError(
                f"In an image of {grid.describe_size()}, {as_flag(name)} would be {width:,.0f} "
                f"pixels, and the limit is {MOST_BOUNDARY_WIDTH}. Give a smaller one."
            )
        return width


def at_threshold(amount: str, threshold: float) -> str:
    """The name of a column of the table of objects, such as found_75."""
    return f"{amount}_{round(threshold * 100)}"


def describe_widths(widths: Mapping[str, Any]) -> str:
    """'--erode 2, --boundary-width 14 to 46'."""
    return listing(f"{as_flag(name)} {describe_span(value)}" for name, value in widths.items())


def describe_span(value: Any) -> str:
    ends = (value[0], value[-1]) if isinstance(value, list) else (value,)
    return " to ".join(f"{end:.12g}" if end == int(end) else f"{end:.4g}" for end in ends)
