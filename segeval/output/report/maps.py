"""The report's maps: a score in each tile, or in each zone."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError, SegevalError
from segeval.formats import open_features, open_rasters
from segeval.formats.gdal.access import gdal_settings, open_dataset, reading
from segeval.geo.crs import describe_position, full_turn, latitude_longitude
from segeval.geo.shapes import shapely
from segeval.inputs.files import is_folder
from segeval.inputs.spec import Source, own_options
from segeval.inputs.vectors import zone_shapes
from segeval.model.layout import Zone
from segeval.model.markers import NO_CLASS
from segeval.output.blocks import Block, Widget, aside
from segeval.output.plots import FLOOR, Tiles, describe_units, main_metrics, metric_title
from segeval.output.report import largest_of_each
from segeval.output.words import is_count
from segeval.stats.registry import METRICS, metric_names
from segeval.stats.reproducibility import WORST
from segeval.stats.reproducibility.levels import Level
from segeval.stats.scores import MAIN_OVERALL, ChosenMetric
from segeval.text import distinct, printable

# Limits that keep the file small enough to send. The maps of a page share them.
_MOST_TILES, _MOST_TILES_OF_A_PAGE = 25_000, 75_000
_MOST_CLASS_VALUES = 300_000
_MOST_CORNERS = 100_000
_SIDE_OF_ZONES = 4000  # the steps across a map of zones, to which their corners are rounded
_SIDE_OF_TRACED = 400
_OUTLIERS = 0.02  # the share of the places that may lie beyond the scale's dark end


class Layer(NamedTuple):
    """One choice of what a map shows.

    Attributes:
        better: 1 if high values are good, and -1 if low ones are. Bad ones are dark, and marked.
        used: Where a value counts. By default that is wherever there is one.
        is_change: Whether the values are the shares of the ground that changed.
    """

    title: str
    values: Floats
    better: int = 1
    used: Column | None = None
    is_change: bool = False

    def content(self, shown: Column | slice = slice(None)) -> dict[str, object]:
        values = self.values[shown]
        used = np.isfinite(values) & (True if self.used is None else self.used[shown])
        order = np.flatnonzero(used)[np.argsort(values[used] * self.better, kind="stable")]
        ranked = values[order] if len(order) else np.zeros(1)
        darkest, palest = ranked[int(len(ranked) * _OUTLIERS)], ranked[-1]
        darkest = ranked[0] if darkest == palest else darkest
        darkest = max(darkest, FLOOR) if palest > 0 else darkest
        return {
            "title": printable(self.title),
            "values": _rounded(values),
            "used": np.where(used, b"1", b"0").tobytes().decode(),
            "ends": _rounded(np.array([darkest, palest])),
            "isChange": self.is_change,
            "worst": order[values[order] != palest][:WORST].tolist(),
        }


def _rounded(values: Floats) -> Floats:
    """To three places, but with a fourth for what would else pass for 0 or 1."""
    rounded = values.round(3)
    is_near_bound = ((rounded == 0) | (rounded == 1)) & (np.abs(values - rounded) > 1e-14)
    return np.where(is_near_bound, rounded + np.sign(values - rounded) * 1e-4, rounded)


def tile_map(level: Level, lead: ChosenMetric | None) -> list[Block]:
    """The map and what it shows, or only why there is none."""
    view, data = level.view, level.view.data
    if level.units.by != "tile":
        return [aside("There is no tile map, as these counts have no tiles. Count with --tile N.")]
    tiles = Tiles(level)
    while len(tiles.numbers) > min(_MOST_TILES, _MOST_TILES_OF_A_PAGE // len(data.maps)):
        tiles = Tiles.of(view, 2 * tiles.level.units.side)
    if not len(tiles.level.numbers):
        return [aside("There is no tile map. No tile has enough scored pixels.")]
    metrics = main_metrics(data)
    metrics += map(ChosenMetric, metric_names(MAIN_OVERALL, tiles.formulas.measures))
    present = np.flatnonzero(tiles.level.whole.prevalence).tolist()
    by_class = [ChosenMetric(name, k) for k in present for name in ("recall_ice", "precision_ice")]
    if len(by_class) * len(tiles.numbers) * len(data.maps) <= _MOST_CLASS_VALUES:
        metrics += by_class
    if (
        lead
        and METRICS[lead.name].better
        and METRICS[lead.name].needs != "scores"
        and not is_count(lead.name)
    ):
        metrics = list(distinct([lead, *metrics]))
    layers = [
        Layer(metric_title(m, data), m.values(tiles.formulas), METRICS[m.name].better, used)
        for m in metrics
        for used in [tiles.used(m)]
    ]
    layers = [layer for layer in layers if np.any(layer.used)] or layers
    units, (rows, cols) = tiles.level.units, tiles.places
    corner = np.array([cols.min(), rows.min()])
    far = np.minimum(
        [cols.max() + 1, rows.max() + 1], np.divide(tiles.grid.shape, units.side)[::-1]
    )
    ground = {
        "kind": "tile",
        "side": units.side,
        "box": [*corner.tolist(), *(far - corner).tolist()],
        "rows": rows.tolist(),
        "cols": cols.tolist(),
        "positions": units.describe_positions(tiles.numbers),
    }
    scores = {
        "layers": [layer.content() for layer in layers],
        "scored": tiles.pixels.tolist(),
        **_main_confusions(tiles),
    }
    return [
        Widget("tile_map", {"ground": ground, "scores": scores}),
        aside(
            f"The squares are {describe_units(tiles.level)}, laid out as in the raster. A grey "
            "tile has no fair score: too little of it was scored, the metric is undefined there, "
            "or it holds nearly one class only, which makes MICE and ICE swing wildly. Blank "
            "ground has no scored pixel."
        ),
    ]


def _main_confusions(tiles: Tiles) -> dict[str, object]:
    """For each tile, the two classes and the pixels of its largest confusion, or nothing."""
    view, confusions = tiles.level.view, [list[int]()] * len(tiles.numbers)
    rows, size = view.data.rows(view.map), len(view.data.classes)
    rows = rows.where((rows["reference"] >= 0) & (rows["reference"] != rows["predicted"]))
    top = largest_of_each("unit", rows, tiles.level.units, size, 1)
    found = np.column_stack([*np.divmod(top["cell"], size + 1), top["count"]]).tolist()
    for at, confusion in zip(np.searchsorted(tiles.numbers, top["unit"]), found, strict=True):
        confusions[at] = confusion
    return {"confusions": confusions, "classes": [*map(printable, view.data.names), NO_CLASS]}


def zone_map(
    source: Source | None, zones: Sequence[Zone], layers: Sequence[Layer]
) -> Iterator[Block]:
    """The values of each layer run parallel to the zones. Those with no value are left out."""
    shown = np.flatnonzero(np.isfinite([layer.values for layer in layers]).any(axis=0))
    if source is None or not len(shown):
        return
    try:
        rings, crs = _rings(source, zones)
    except SegevalError:
        yield aside(
            "There is no map of the zones, as their outlines could not be read. That takes one "
            "file of zones, which is still as it was when they were counted."
        )
        return
    shown = np.array([at for at in shown.tolist() if rings.get(zones[at])], int)
    drawn = {zones[at]: rings[zones[at]] for at in shown.tolist()}
    ground = _zone_ground(drawn, crs) if drawn else {}
    if not ground:
        yield aside("There is no map of the zones, as their outlines are too fine for this page.")
        return
    kept = layers[: max(1, _MOST_CLASS_VALUES // len(shown))]
    contents = [layer.content(shown) for layer in kept]
    yield Widget("tile_map", {"ground": ground, "scores": {"layers": contents}})
    if lacking := len(zones) - len(shown):
        yield aside(
            f"The map leaves out {lacking:,} of the {len(zones):,} zones, which have "
            "no value or are too small to draw."
        )


def _rings(source: Source, zones: Sequence[Zone]) -> tuple[dict[Zone, list[Floats]], str | None]:
    """The corners of each zone's outlines and holes, and their CRS."""
    if is_folder(source.data):
        raise InputError("A folder of zones has no one map.")
    with gdal_settings():
        if not open_features(source.data):
            return _traced_rings(source, next(iter(open_rasters(source.data))), zones)
    geos, (shapes, crs) = shapely(), zone_shapes(source, zones)
    step = np.nanmax(np.diff(geos.total_bounds(shapes).reshape(2, 2), axis=0)) / _SIDE_OF_ZONES
    if geos.get_num_coordinates(shapes).sum() > _MOST_CORNERS:
        shapes = geos.simplify(shapes, step)
    rings = (geos.get_rings(geos.get_parts(shape)) for shape in shapes)
    return {z: [*map(geos.get_coordinates, own)] for z, own in zip(zones, rings, strict=True)}, crs


def _traced_rings(
    source: Source, raster: Any, zones: Sequence[Zone]
) -> tuple[dict[Zone, list[Floats]], str | None]:
    """A raster of zones is traced from a small copy, since the whole may take minutes."""
    from rasterio.features import shapes

    if own_options(source):
        raise InputError("Zones that have options of their own cannot be traced.")
    with reading(raster.name), open_dataset(source.data) as dataset:
        shape = -(-np.array(dataset.shape) // -(-max(dataset.shape) // _SIDE_OF_TRACED))
        codes = np.nan_to_num(dataset.read(1, out_shape=tuple(shape)), nan=-1).astype(np.int32)
    names = raster.legend([]).names if isinstance(zones[0], str) else {}
    rings, step = dict[Zone, list[Floats]](), np.divide(raster.grid.shape, shape)[::-1]
    for outline, code in shapes(codes):
        for ring in outline["coordinates"]:
            x, y = raster.grid.to_world(*(ring * step).T)
            corners = np.column_stack([x, y if raster.grid.transform else -y])
            rings.setdefault(names.get(int(code), int(code)), []).append(corners)
    return rings, raster.grid.crs


def _zone_ground(rings: Mapping[Zone, list[Floats]], crs: str | None) -> dict[str, object]:
    """The zones as SVG paths with north up, or nothing if they have too many corners."""
    x, y = np.vstack([ring for own in rings.values() for ring in own]).T
    turn = full_turn(crs)
    # Zones on both sides of the antimeridian are drawn side by side.
    wrap = turn if turn and np.ptp(x % turn) < np.ptp(x) - 1 else np.inf
    x = x if np.isinf(wrap) else x % wrap
    squeeze = np.cos(2 * np.pi * (y.min() + y.max()) / 2 / turn) if turn else 1
    size, origin = np.array([np.ptp(x) * squeeze, np.ptp(y)]), np.array([x.min(), y.max()])
    scale = np.array([squeeze, -1]) * _SIDE_OF_ZONES / size.max()
    outlines, centres, corners = [], [], 0
    for own in rings.values():
        if np.isfinite(wrap):
            own = [np.column_stack([ring[:, 0] % wrap, ring[:, 1]]) for ring in own]
        drawn = [((ring - origin) * scale).round().astype(int) for ring in own]
        moves = [(ring[0], np.diff(ring, axis=0)) for ring in drawn]
        lines = [np.vstack([start, steps[steps.any(axis=1)]]) for start, steps in moves]
        outlines.append("".join("M0 0m" + " ".join(map(str, own.flat)) + "z" for own in lines))
        centres.append(_inner_point(max(own, key=lambda ring: np.ptp(ring, axis=0).prod())))
        corners += sum(map(len, lines))
    if corners > _MOST_CORNERS:
        return {}
    x, y = np.transpose(centres)
    return {
        "kind": "zone",
        "box": [0, 0, *(size * _SIDE_OF_ZONES / size.max()).tolist()],
        "outlines": outlines,
        "centres": ((centres - origin) * scale).round().tolist(),
        "names": list(map(printable, rings)),
        "positions": [*map(describe_position, *latitude_longitude(x, y, crs))],
    }


def _inner_point(ring: Floats) -> Floats:
    """The middle of the ring's widest stretch at half its height. A centroid may lie outside."""
    y = (ring[:, 1].min() + ring[:, 1].max()) / 2
    crosses = (ring[:-1, 1] > y) != (ring[1:, 1] > y)
    (x1, y1), (x2, y2) = ring[:-1][crosses].T, ring[1:][crosses].T
    stretches = np.sort(x1 + (y - y1) * (x2 - x1) / (y2 - y1)).reshape(-1, 2)
    return np.array([stretches[np.ptp(stretches, axis=1).argmax()].mean(), y])
