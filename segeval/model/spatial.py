"""What is measured of where pixels lie, and over what distances. All are in reference pixels."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from segeval.errors import InputError
from segeval.geo.grid import Grid
from segeval.options.measures import MOST_BOUNDARY_WIDTH
from segeval.text import as_flag, distinct, listing

MEASURES = ("tolerance", "boundary", "objects")  # each has a table, beside that of the confusion
IOU_UNIT = 2**27  # the IoU of matched objects is (iou_high + iou_low / IOU_UNIT) / IOU_UNIT

# The settings that each measure's table depends on.
_SETTINGS = {
    "tolerance": ("tolerance",),
    "boundary": ("boundary", "boundary_width", "boundary_tolerance"),
    "objects": ("objects", "min_object"),
}
_OPTIONS = ("erode", *(name for names in _SETTINGS.values() for name in names))
_OF_OUTLINES = ("boundary", "objects")
# With a CRS, then as a share of the image's diagonal: Cheng et al. 2021, and Csurka et al. 2013.
_DEFAULTS = {"boundary_width": (3, 0.02), "boundary_tolerance": (2, 0.0075)}


@dataclass(frozen=True)
class Spatial:
    """The keywords of the same names in `segeval.count`.

    Attributes:
        cut_at_unscored: Whether unscored pixels made edges and cut objects, as in runs that
            segeval 0.2.0 saved. It is no option.
    """

    erode: float | None = None
    tolerance: int | None = None
    boundary: bool = False
    boundary_width: int | None = None
    boundary_tolerance: float | None = None
    objects: bool = False
    min_object: int | None = None
    cut_at_unscored: bool = field(default=False, compare=False)

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Spatial:
        """From these options. Others are passed over."""
        width, reach, least = map(
            keywords.get, ("boundary_width", "boundary_tolerance", "min_object")
        )
        spatial = cls(
            keywords.get("erode"),
            keywords.get("tolerance"),
            bool(keywords.get("boundary")) or (width, reach) != (None, None),
            width,
            reach,
            bool(keywords.get("objects")) or least is not None,
            None if least == 1 else least,
        )
        if spatial.erode:
            spatial.refuse("--erode, which removes the edges", _OF_OUTLINES)
        return spatial

    @cached_property
    def options(self) -> dict[str, Any]:
        """Those that are set, as a run records them."""
        given = ((name, getattr(self, name), getattr(Spatial, name)) for name in _OPTIONS)
        return {name: value for name, value, default in given if value is not default}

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
            for measure, names in _SETTINGS.items()
            if any(getattr(self, name) != getattr(other, name) for name in names)
            or (measure in _OF_OUTLINES and self.cut_at_unscored != other.cut_at_unscored)
        ]

    def without(self, measures: Iterable[str]) -> Spatial:
        dropped = {name for measure in measures for name in _SETTINGS[measure]}
        rest = Spatial(**{k: v for k, v in self.options.items() if k not in dropped})
        return rest.as_cut() if self.cut_at_unscored else rest

    def as_cut(self) -> Spatial:
        """The same, of counts in which unscored pixels cut any boundaries and objects."""
        return replace(self, cut_at_unscored=self.boundary or self.objects)

    def boundary_widths(self, grid: Grid) -> tuple[int, float]:
        """The width of the band and the tolerance of edges, in an image on this grid."""
        width, reach = (self._width(name, grid) for name in _DEFAULTS)
        return int(width), reach

    def widths(self, grids: Iterable[Grid]) -> dict[str, Any]:
        """What was used. A default that differs from image to image is a list."""
        used = {name: value for name, value in self.options.items() if value is not True}
        if self.boundary:
            shapes = {(grid.shape, grid.crs is None): grid for grid in grids}.values()
            for name in _DEFAULTS:
                values = sorted(distinct(self._width(name, grid) for grid in shapes))
                used[name] = values[0] if len(values) == 1 else values
        return used | ({"min_object": self.min_object or 1} if self.objects else {})

    def _width(self, name: str, grid: Grid) -> float:
        with_a_crs, share = _DEFAULTS[name]
        if (given := getattr(self, name)) is not None or grid.crs:
            return with_a_crs if given is None else given
        width = max(1, share * math.hypot(*grid.shape))
        if (width := round(width) if name == "boundary_width" else width) > MOST_BOUNDARY_WIDTH:
            raise InputError(
                f"In an image of {grid.describe_size()}, {as_flag(name)} would be {width:,.0f} "
                f"pixels, and the limit is {MOST_BOUNDARY_WIDTH}. Give a smaller one."
            )
        return width


def describe_widths(widths: Mapping[str, Any]) -> str:
    """'--erode 2, --boundary-width 14 to 46'."""

    def span(value: Any) -> str:
        ends = (value[0], value[-1]) if isinstance(value, list) else (value,)
        return " to ".join(f"{end:.12g}" if end == int(end) else f"{end:.4g}" for end in ends)

    return listing(f"{as_flag(name)} {span(value)}" for name, value in widths.items())
