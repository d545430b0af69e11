"""Planning a sample of a map, and drawing it. The sizes follow Cochran 1977, chapter 5."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from numbers import Real
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.checks.map_alone import MapScan, scan_map
from segeval.errors import InputError
from segeval.formats.legends.codes import parse_code
from segeval.formats.tables.design import DrawnPoint, encode
from segeval.geo.crs import crs_name, is_on_earth, parse_crs
from segeval.inputs.plan import ScanPlan
from segeval.measures.points import Candidates, Draw, Places, smallest
from segeval.model.legend import Legend, covers_of
from segeval.model.table import code_array
from segeval.notes import Note
from segeval.options.sampling import Allocation, ByClass, Goal
from segeval.sampling.frames import WHOLE_MAP
from segeval.scan.execution import Execution
from segeval.scan.run import run_scan
from segeval.stats.datasets import class_coords, noted
from segeval.text import as_flag, listing

if TYPE_CHECKING:
    import xarray as xr

_MOST_POINTS = 1_000_000
_USUAL_SE, _USUAL_ACCURACY, _USUAL_MINIMUM = 0.01, 0.8, 50
_MOST_OF_A_CLASS_IN_A_POINT = 0.1
# The plan needs the scan's class sizes, so the scan keeps this many pixels of each class in
# reserve. It serves any standard error down to 0.008. A larger plan takes a second scan.
_RESERVE = 4096


@dataclass(frozen=True)
class Planner:
    """Plans a stratified estimate of one proportion, such as accuracy or a class's share.

    Attributes:
        pixels: The size of each stratum.
        guesses: The proportion that is expected in each.
        minimum: The fewest points in a stratum. A smaller stratum is taken whole.
    """

    pixels: Column
    guesses: Floats
    allocation: Allocation = "neyman"
    minimum: int = 2

    @cached_property
    def shares(self) -> Floats:
        return np.asarray(self.pixels / self.pixels.sum())

    @cached_property
    def _spreads(self) -> Floats:
        """W_h S_h."""
        return self.shares * np.sqrt(self.guesses * (1 - self.guesses))

    @cached_property
    def _least(self) -> Column:
        return np.minimum(self.pixels, self.minimum)

    def standard_error(self, points: Column) -> float:
        return math.sqrt((self._spreads**2 / points).sum())

    def formula_size(self, target: float) -> int:
        """The size at which Neyman's allocation, with no minimum, has this standard error."""
        within = (self._spreads**2 / self.shares).sum() / self.pixels.sum()
        return math.ceil(round(float(self._spreads.sum() ** 2 / (target**2 + within)), 9))

    def size_for(self, target: float) -> int:
        """The formula's size, raised until this allocation reaches the target or has no more."""
        most = min(int(self.pixels.sum()), _MOST_POINTS + 1)
        sizes = range(min(max(self.formula_size(target), int(self._least.sum())), most), most + 1)

        def is_enough(size: int) -> bool:
            return size == most or self.standard_error(self.allocate(size)) <= target * (1 + 1e-12)

        return sizes[bisect_left(sizes, True, key=is_enough)]

    def allocate(self, size: int) -> Column:
        """The points of each stratum, rounded by largest remainder."""
        self._check(size)
        amounts = {"neyman": self._spreads, "proportional": self.shares}.get(self.allocation, 1.0)
        # A stratum that is expected not to vary gets more only when all the others are full.
        amounts = np.maximum(amounts, 1e-12 * self.shares)
        low, high = 0.0, float((self.pixels / amounts).max())
        while low < (middle := (low + high) / 2) < high:
            is_short = np.clip(middle * amounts, self._least, self.pixels).sum() < size
            low, high = (middle, high) if is_short else (low, middle)
        exact = np.clip(high * amounts, self._least, self.pixels).round(7)
        points = np.floor(exact).astype(np.int64)
        points[np.argsort((points - exact).round(7), kind="stable")[: size - points.sum()]] += 1
        return points

    def _check(self, size: int) -> None:
        if size > _MOST_POINTS:
            raise InputError(
                f"A sample may have up to {_MOST_POINTS:,} points, and this one would have more. "
                "Ask for fewer, or for less precision."
            )
        if size > self.pixels.sum():
            raise InputError(
                f"The map has only {self.pixels.sum():,} pixels to draw {size:,} from."
            )
        if size < self._least.sum():
            raise InputError(
                f"{size:,} points are too few, as the strata's minimum of {self.minimum:,} each "
                f"takes {self._least.sum():,}. Raise --size, or lower --min-per-stratum."
            )


def _expected_shares(shares: Floats, accuracy: Floats, label: int) -> Floats:
    """A guess at one class's true share of each stratum, where the strata are the map's classes.

    The map is taken to miss as much of the class as it adds, evenly over the other strata.
    """
    others = shares.sum() - shares[label]
    missed = shares[label] * (1 - accuracy[label]) / others if others > 0 else 0
    guesses = np.minimum(missed, 1 - accuracy)
    return np.where(np.arange(len(shares)) == label, accuracy, guesses)


def check_goal(goal: Goal) -> None:
    def given(*names: str) -> list[str]:
        return [as_flag(name) for name in names if goal.get(name) is not None]

    if len(goals := given("size", "target_se", "target_area")) > 1:
        raise InputError(f"{listing(goals)} each set the size, so give only one.")
    if goal["design"] == "simple" and (idle := given("allocation", "min_per_stratum")):
        raise InputError(f"A simple random sample has no strata, so drop {listing(idle)}.")
    if given("expected_share") and not given("target_area"):
        raise InputError("--expected-share goes with --target-area.")
    for name in ("target_area", "expected_share"):
        if given(name) and not hasattr(goal.get(name), "items"):
            raise InputError(f"{as_flag(name)} takes a class and a number, as in Forest=0.1.")
    if goal["target_area"] is not None and len(goal["target_area"]) != 1:
        raise InputError("--target-area takes one class. Plan for each, and draw the largest.")
    if (size := goal["size"]) and size > _MOST_POINTS:
        raise InputError(f"A sample may have up to {_MOST_POINTS:,} points, not {size:,}.")
    for name in ("target_se", "target_area", "expected_accuracy"):
        _check_shares(name, goal.get(name))
    _check_shares("expected_share", goal["expected_share"], closed=True)


def _check_shares(name: str, given: Any, *, closed: bool = False) -> None:
    values = () if given is None else dict(given).values() if hasattr(given, "items") else [given]
    for value in values:
        if not (isinstance(value, Real) and (0 < float(value) < 1 or (closed and value in (0, 1)))):
            raise InputError(f"{as_flag(name)} takes shares between 0 and 1, not {value!r}.")


class SamplePlan(NamedTuple):
    """The points of each stratum, and the precision to expect. Margins are half an interval.

    Attributes:
        target: What the sample is planned for: "accuracy", or the area of a class by its name.
        expected_se: That of the target, as a proportion of the whole map.
        formula_size: The size before any minimum or allocation raised it, if one was worked out.
        per_class: The guesses, and the points and margins that follow from them.
    """

    pixels: Column
    points: Column
    target: str
    expected_se: float
    accuracy_se: float
    formula_size: int | None
    per_class: dict[str, Floats]
    notes: list[Note]


def _plan_sample(goal: Goal, pixels: Mapping[int, int], legend: Legend) -> SamplePlan:
    """`pixels` has the size of each class that the map has."""
    sizes, is_simple = np.array(list(pixels.values())), goal["design"] == "simple"
    shares, names = sizes / sizes.sum(), {code: legend.name(code) for code in pixels}
    quantile = NormalDist().inv_cdf((1 + goal["confidence"]) / 2)
    accuracy = _expected_accuracy(goal["expected_accuracy"], names, legend)

    def planner(guesses: Floats) -> Planner:
        if is_simple:
            return Planner(sizes.sum(keepdims=True), np.array([shares @ guesses]))
        minimum = goal["min_per_stratum"] or _USUAL_MINIMUM
        return Planner(sizes, guesses, goal["allocation"] or "neyman", minimum)

    by_class = [_expected_shares(shares, accuracy, k) for k in range(len(sizes))]
    target, guesses, target_se = "accuracy", accuracy, goal["target_se"] or _USUAL_SE
    if goal["target_area"] is not None:
        ((label, margin),) = _by_position("target_area", goal["target_area"], names, legend).items()
        target, guesses = f"area of {list(names.values())[label]}", by_class[label]
        stated = _by_position("expected_share", goal["expected_share"], names, legend)
        for k, share in stated.items():
            guesses[k] = share
        if not 0 < shares @ guesses < 1:
            raise InputError("--expected-share leaves no area to estimate.")
        target_se = margin * (shares @ guesses) / quantile
    chosen = planner(guesses)
    points = chosen.allocate(goal["size"] or chosen.size_for(target_se))

    in_class = points * shares if is_simple else points
    area_se = [planner(own).standard_error(points) / (shares @ own) for own in by_class]
    precision_se = np.sqrt(accuracy * (1 - accuracy) / in_class)
    per_class = {
        "expected_samples": in_class,
        "expected_precision": accuracy,
        "precision_margin": quantile * np.where(in_class < sizes, precision_se, 0),
        "relative_area_margin": quantile * np.array(area_se),
    }
    return SamplePlan(
        pixels=chosen.pixels,
        points=points,
        target=target,
        expected_se=chosen.standard_error(points),
        accuracy_se=planner(accuracy).standard_error(points),
        formula_size=None if goal["size"] else chosen.formula_size(target_se),
        per_class=per_class,
        notes=list(_hidden_class_notes(sizes, in_class, list(names.values()), is_simple=is_simple)),
    )


def _expected_accuracy(
    given: float | ByClass | None, names: Mapping[int, str], legend: Legend
) -> Floats:
    if not hasattr(given, "items"):
        return np.full(len(names), given or _USUAL_ACCURACY, float)
    stated = _by_position("expected_accuracy", given, names, legend, may_be_absent=True)
    if lacking := [name for k, name in enumerate(names.values()) if k not in stated]:
        raise InputError(f"--expected-accuracy has no value for {listing(lacking)}.")
    return np.array([stated[k] for k in range(len(names))])


def _by_position(
    option: str,
    given: Any,
    names: Mapping[int, str],
    legend: Legend,
    *,
    may_be_absent: bool = False,
) -> dict[int, float]:
    """The values by each class's position among those that the map has."""
    pairs = [] if given is None else list(given.items())
    by_code = {parse_code(label, lambda: legend.names): value for label, value in pairs}
    if len(by_code) < len(pairs):
        raise InputError(f"{as_flag(option)} has a class twice.")
    if absent := by_code.keys() - names.keys() - set(legend.names if may_be_absent else ()):
        raise InputError(
            f"{as_flag(option)} names {listing(map(legend.name, sorted(absent)))}, of which the "
            f"map has no pixel. Its classes are {listing(names.values(), 12)}."
        )
    return {k: by_code[code] for k, code in enumerate(names) if code in by_code}


def _hidden_class_notes(
    pixels: Column, points: Floats, names: list[str], *, is_simple: bool
) -> Iterator[Note]:
    """Warn if one omission in the largest stratum would move a class's area by much."""
    largest = int(pixels.argmax())
    weight = pixels[largest] / points[largest]
    moves = weight / pixels * (weight > 1) * (np.arange(len(pixels)) != largest)
    if not (rare := [k for k in np.argsort(-moves) if moves[k] > _MOST_OF_A_CLASS_IN_A_POINT]):
        return
    most = moves[rare[0]]
    share = f"{most:.0%} of" if most < 2 else f"{most:,.0f} times"
    where = "the sample" if is_simple else f"the stratum {names[largest]}"
    text = (
        f"What the map misses of {listing(names[k] for k in rare)} could hide between the points. "
        f"One point of {where} stands for {share} the mapped area of {names[rare[0]]}."
    )
    remedy = "If that area matters, plan for it with --target-area."
    yield Note("rare class", text, remedy)


def scan_for_sample(plan: ScanPlan, goal: Goal, seed: int, execution: Execution) -> MapScan:
    """The classes' sizes, and pixels of each to draw from. Call within `gdal_settings()`."""
    return scan_map(plan, execution, [Draw(seed, goal["size"] or _RESERVE, _firsts(plan))])


def _firsts(plan: ScanPlan) -> tuple[int, ...]:
    """The position of each scene's first pixel, among those of all the scenes."""
    return tuple(accumulate((scene.image.grid.size for scene in plan.scenes), initial=0))


def draw_sample(
    plan: ScanPlan, scan: MapScan, goal: Goal, seed: int, execution: Execution
) -> xr.Dataset:
    """Call within `gdal_settings()`."""
    import xarray as xr

    firsts, reserve = _firsts(plan), goal["size"] or _RESERVE
    sizes, notes, _, (candidates,) = scan
    pixels, hectares = sizes.by_class()
    classes, is_simple = list(pixels), goal["design"] == "simple"
    legend = plan.legend_for(classes)
    planned = _plan_sample(goal, {code: int(n) for code, n in pixels.items()}, plan.legend)
    most = int(planned.points.max())
    if most > reserve:
        (candidates,), _ = run_scan(plan.scenes, [Draw(seed, most, firsts)], execution)

    areas = np.array(list(hectares.values()) or [np.nan] * len(classes))
    stratum, positions = _shuffled(candidates, planned.points, is_simple=is_simple)
    scene = np.searchsorted(firsts, positions, side="right") - 1
    widths = np.array([width for _, width in plan.shapes])
    places = Places(scene, *np.divmod(positions - np.array(firsts)[scene], widths[scene]))
    crs = plan.scenes[0].image.grid.crs
    x, y = places.centres(plan.scenes, crs)
    lon, lat = _in_degrees(plan, places)
    in_strata = areas.sum(keepdims=True) if is_simple else areas
    pixel_areas = places.hectares(plan.scenes)
    drawn = (
        DrawnPoint(
            stratum=0 if is_simple else (classes[h] + 2**63) % 2**64 - 2**63,
            strata=0 if is_simple else len(classes),
            pixels=planned.pixels[h],
            hectares=in_strata[h],
            pixel_hectares=np.nan if pixel_areas is None else pixel_areas[at],
        )
        for at, h in enumerate(stratum)
    )
    keys = np.array([WHOLE_MAP]) if is_simple else code_array(classes)
    variables = {
        "size": planned.points.sum(),
        "formula_size": planned.formula_size,
        "expected_se": planned.expected_se,
        "expected_accuracy_se": planned.accuracy_se,
        "stratum_size": ("stratum", planned.pixels),
        "stratum_samples": ("stratum", planned.points),
        "mapped_pixels": ("label", list(pixels.values())),
        **{name: ("label", values) for name, values in planned.per_class.items()},
        "mapped_area_ha": ("label", areas) if hectares else None,
        "x": ("id", x),
        "y": ("id", y),
        "lon": ("id", lon),
        "lat": ("id", lat),
        "point_stratum": ("id", keys[stratum]),
        "weight": ("id", (planned.pixels / planned.points)[stratum]),
        "design": ("id", [encode(point, number) for number, point in enumerate(drawn, 1)]),
    }
    coords = class_coords(classes, legend) | {
        "stratum": [WHOLE_MAP] if is_simple else list(map(legend.name, classes)),
        "id": np.arange(1, len(stratum) + 1),
    }
    if len({scene.image.grid.crs for scene in plan.scenes}) > 1:
        text = f"The map's tiles differ in their CRS, and x and y are all in {crs_name(crs)}."
        notes.append(Note("several CRSs", text))
    labels = ["before", "reference"] if covers_of(plan.legend) else ["reference"]
    known = {name: own for name, own in variables.items() if own is not None}
    return noted(
        xr.Dataset(known, coords, {"label_columns": labels}),
        (),
        [*notes, *planned.notes],
        target=planned.target,
        design=goal["design"],
        seed=seed,
        confidence=goal["confidence"],
        crs=crs or "",
    )


def _shuffled(candidates: Candidates, points: Column, *, is_simple: bool) -> tuple[Column, Column]:
    """The stratum and the position of each point, in an order that tells nothing of either."""
    classes = list(candidates.by_class.values())
    strata = [classes] if is_simple else [[each] for each in classes]
    chosen = (smallest(own, number) for own, number in zip(strata, points, strict=True))
    keys, positions = map(np.concatenate, zip(*chosen, strict=True))
    # A key's high bits chose the pixel, and its low bits are still random.
    order = np.argsort(keys.byteswap())
    return np.repeat(np.arange(len(points)), points)[order], positions[order]


def _in_degrees(plan: ScanPlan, places: Places) -> tuple[Floats, Floats]:
    """Longitudes and latitudes, which are NaN if the map has no place on Earth."""
    grid = plan.scenes[0].image.grid
    if not (grid.crs and grid.transform and is_on_earth(grid.crs)):
        unknown = np.full(len(places.scene), np.nan)
        return unknown, unknown
    lon, lat = places.centres(plan.scenes, parse_crs("EPSG:4326"))
    return np.where(np.abs(lon) > 180, (lon + 180) % 360 - 180, lon), lat
