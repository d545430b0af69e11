"""Features that are drawn whole: as a map, as objects, or as classes that may overlap."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from segeval.errors import InputError
from segeval.formats.annotations import no_area_notes
from segeval.formats.drawn import DrawnRaster
from segeval.formats.features import Features, pixel_coordinates_note
from segeval.formats.outlines import Outlines
from segeval.formats.polygons import PolygonRaster, Polygons
from segeval.geo.crs import crs_name, is_geographic, parse_crs, reproject
from segeval.geo.grid import Grid
from segeval.geo.shapes import Shapes, shapely
from segeval.inputs.annotations import threshold_note
from segeval.inputs.annotations.codes import ClassCodes
from segeval.inputs.annotations.images import as_asked
from segeval.inputs.scene import Scene, SourceImages
from segeval.inputs.spec import SCORED_ROLES, Rules, Source
from segeval.inputs.vectors import Vector, beyond_notes
from segeval.model.legend import Legend
from segeval.notes import Note
from segeval.text import listing

MOST_PIXELS = 10**12
_SCORES = ("score", "confidence", "conf", "probability", "prob")
_LEAST_METRES = 0.001  # a finer resolution is in degrees


def drawn_features(
    vectors: Mapping[int, Vector],
    scenes: Sequence[Scene],
    others: Sequence[SourceImages],
    legend: Legend,
    rules: Rules,
    notes: list[Note],
) -> dict[int, SourceImages]:
    """Each of these on the scenes' grids, which are those of the `others`."""
    found, label = {}, others[0].label
    known = ClassCodes(dict(legend.names), bool(rules.legend.names))
    for position, vector in vectors.items():
        features, labels = vector.features, _labels(vector, known, rules)
        is_kept = _reaching(vector, notes)
        total = len(features.geometries)
        only = min(known.used) if len(known.used) == 1 else 1
        codes = [only] * total if labels is None else _codes(labels, vector, known)
        grids = [(scene.image.grid, label) for scene in scenes]
        has_area = np.isin(
            np.arange(total), Shapes.of(features.geometries, np.arange(total)).owners
        )
        if total and not has_area.any():
            raise InputError(
                f"{features.name} holds no polygons. For reference points, use segeval estimate."
            )
        notes += no_area_notes(
            features.name, [f"feature {n + 1}" for n in np.flatnonzero(~has_area)]
        )
        numbers = np.flatnonzero(has_area & is_kept)
        crs = (
            None
            if features.may_be_pixels and not grids[0][0].crs and grids[0][0].transform
            else features.crs
        )
        kept = replace(features, geometries=features.geometries[numbers], crs=crs)
        placed: Sequence[PolygonRaster | None] = [None] * len(grids)
        if len(numbers):
            polygons = Polygons.coded(kept, list(range(len(numbers))))
            placed = on_grids = polygons.on_each(grids, notes)
            notes += beyond_notes(polygons, on_grids)
        names = {code: known.names[code] for code in set(codes) if code in known.names}
        shared: dict[str, Any] = {
            "name": features.name,
            "dtype": np.dtype(np.int64),
            "codes": np.array([codes[n] or 0 for n in numbers], np.int64),
            "is_void": np.array([codes[n] is None for n in numbers], bool),
            "is_crowd": np.zeros(len(numbers), bool),
            "entries": _Numbered(numbers),
            "has_classes": labels is not None or only != 1,
            "classes": Legend({0: "background", **names} if names else {}),
        }
        rasters = [
            as_asked(DrawnRaster(grid=grid, shapes=_outlines(own), **shared), vector.role, rules)
            for (grid, _), own in zip(grids, placed, strict=True)
        ]
        source = replace(vector.source, threshold=None, nodata=None)
        images = [scene.image.name for scene in scenes]
        found[position] = SourceImages(
            source, vector.role, features.name, images, rasters, len(scenes) > 1
        )
    notes += known.notes
    return found


@dataclass(frozen=True)
class _Numbered:
    numbers: Any

    def __getitem__(self, position: int) -> str:
        return f"feature {self.numbers[position] + 1}"


def _labels(vector: Vector, known: ClassCodes, rules: Rules) -> list[Any] | None:
    """None if they are all of one class. A map may lack the field of a reference that has one."""
    features, field = vector.features, vector.source.field or rules.options["field"]
    if not len(features.geometries):
        return None
    if vector.role == "reference":
        is_bare = (
            rules.spatial.of_instances
            or features.fields.keys() <= {"fid"}
            or rules.options["binary"]
        )
        return None if field is None and is_bare else features.field(field, "--field")
    is_lacking = field and not (vector.source.field or features.has_field(field))
    if field is None or (is_lacking and len(known.used) == 1):
        return None
    return features.field(field, "--for MAP field=NAME")


def _codes(labels: list[Any], vector: Vector, known: ClassCodes) -> list[int | None]:
    """A feature's number is its code, even if that is 0."""
    typed = [
        own
        if own is None
        else int(own)
        if isinstance(own, int | float) and own % 1 == 0
        else str(own)
        for own in labels
    ]
    if fractions := [own for own in labels if isinstance(own, float) and own % 1]:
        raise InputError(
            f"{vector.features.name} has classes that are fractions, such as {fractions[0]:g}."
        )
    numbers = {own: own for own in typed if isinstance(own, int)}
    names = (own for own in typed if isinstance(own, str))
    is_recoded = vector.source.recode is not None
    codes = known.of(names, vector.features.name, first_label=1, is_recoded=is_recoded) | numbers
    known.used.update(code for code in numbers if code)
    return [None if codes.get(own) == vector.source.nodata else codes.get(own) for own in typed]


def _reaching(vector: Vector, notes: list[Note]) -> Any:
    features, least = vector.features, vector.source.threshold
    if least is None or not len(features.geometries):
        return True
    if (field := next(filter(features.has_field, _SCORES), None)) is None:
        raise InputError(
            f"--{vector.role}-threshold needs a field of scores ({listing(_SCORES)}), and "
            f"{features.name} has none."
        )
    try:
        scores = np.array([float(own) for own in features.field(field, "")])
    except (TypeError, ValueError):
        raise InputError(
            f"In {features.name}, not every feature has a number as its {field}."
        ) from None
    notes.append(threshold_note(features.name, int((scores >= least).sum()), len(scores), least))
    return scores >= least


def _outlines(placed: PolygonRaster | None) -> Outlines:
    if placed is None or not len(placed.shapes):
        return Outlines.of_rings([])
    if len(placed.unprojected.owners):
        raise InputError(
            f"The raster's projection tears some polygons of {placed.name}. Reproject them first."
        )
    geos = shapely()
    rings, polygon = geos.get_rings(placed.shapes, return_index=True)
    points, ring = geos.get_coordinates(rings, return_index=True)
    return Outlines.of(points, ring, polygon, placed.codes[placed.owners])


def blank_frame(vectors: Sequence[Vector], rules: Rules, notes: list[Note]) -> Source:
    """A raster that stands in for the reference, until the scene has its grid."""
    scored = [own.features for own in vectors if own.role in SCORED_ROLES]
    mask = next((own.features for own in vectors if own.role == "mask"), None)
    nothing = {name: np.empty(0, bool) for name in ("codes", "is_void", "is_crowd")}
    raster = DrawnRaster(
        name=scored[0].name,
        grid=_frame(scored, mask, rules, notes),
        dtype=np.dtype(np.uint8),
        shapes=_outlines(None),
        entries=(),
        classes=Legend(),
        **cast(Any, nothing),
    )
    return Source(raster)


def _frame(
    scored: Sequence[Features], mask: Features | None, rules: Rules, notes: list[Note]
) -> Grid:
    """The grid on which polygons are scored against polygons. It holds them all, or the mask."""
    reference, size, given = scored[0], rules.options["resolution"], rules.image_size
    framed = [own for own in ([mask] if mask else scored) if len(own.geometries)]
    are_pixels = all(own.may_be_pixels or not own.crs for own in scored if len(own.geometries))
    if size is None and not (given and are_pixels):
        raise InputError(
            f"{reference.name} and the map are both polygons, so give the size of a pixel with "
            "--resolution, such as a tenth of the smallest object's width."
        )
    if given:
        if not are_pixels:
            raise InputError(
                f"{reference.name} has a CRS, and --image-size is for columns and rows."
            )
        step = size or 1
        return Grid(
            (math.ceil(given[0] / step), math.ceil(given[1] / step)), (step, 0, 0, 0, step, 0)
        )
    assert size is not None
    crs = None if are_pixels else reference.crs
    if crs and is_geographic(crs) and size >= _LEAST_METRES:
        x, y = np.reshape(shapely().total_bounds(reference.geometries), (2, 2)).mean(axis=0)
        crs = parse_crs(f"+proj=laea +lat_0={y:.2f} +lon_0={x:.2f} +datum=WGS84 +units=m")
    boxes = np.array([_bounds(own, crs) for own in framed]) / size
    (left, bottom), (right, top) = (
        np.floor(boxes[:, :2].min(axis=0)),
        np.ceil(boxes[:, 2:].max(axis=0)),
    )
    if not (pixels := (right - left) * (top - bottom)) <= MOST_PIXELS:
        raise InputError(
            f"At --resolution {size:g} the polygons span {pixels:.2g} pixels, and the limit is "
            f"{MOST_PIXELS:.0g}. Give a coarser one, or check that the files are of one place."
        )
    shape = max(int(top - bottom), 1), max(int(right - left), 1)
    grid = Grid(shape, (size, 0, left * size, 0, -size, top * size), crs)
    unit = " m" if crs and crs != reference.crs else ""
    around = f"the box around {'the mask' if mask else 'them all'}"
    text = (
        f"The polygons are scored on {grid.describe_size()} of {size:g}{unit}, in {around}. "
        "Accuracy and ICE depend on how much background that has."
    )
    notes.append(Note("frame", text, "" if mask else "--mask gives the study area."))
    notes += [pixel_coordinates_note(reference.name)] if are_pixels and reference.crs else []
    return grid


def _bounds(features: Features, crs: str | None) -> Any:
    x, y = shapely().get_coordinates(features.geometries).T
    if crs and features.crs:
        x, y = reproject(x, y, features.crs, crs)
    if not (len(x) and np.isfinite([x, y]).all()):
        raise InputError(f"The polygons of {features.name} have no place in {crs_name(crs)}.")
    return np.min(x), np.min(y), np.max(x), np.max(y)
