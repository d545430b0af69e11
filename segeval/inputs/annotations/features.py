"""Features that are drawn whole: as a map, as objects, or as classes that may overlap."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from segeval.arrays import Column
from segeval.doubts import Doubt, Reading
from segeval.errors import InputError
from segeval.formats.annotations import no_area_notes
from segeval.formats.drawn import DrawnRaster
from segeval.formats.features import Features, pixel_coordinates_note
from segeval.formats.outlines import Outlines
from segeval.formats.polygons import PolygonRaster, Polygons
from segeval.geo.crs import crs_name, is_geographic, parse_crs, reproject
from segeval.geo.grid import Grid
from segeval.geo.shapes import Shapes, corners_of, shapely
from segeval.inputs.annotations import threshold_note
from segeval.inputs.annotations.codes import ClassCodes
from segeval.inputs.annotations.sizes import as_asked, checked_frame
from segeval.inputs.scene import Scene, SourceImages
from segeval.inputs.spec import SCORED_ROLES, Rules, Source
from segeval.inputs.vectors import Vector, beyond_notes
from segeval.model.legend import Legend
from segeval.notes import Note
from segeval.text import listing

_SCORES = ("score", "confidence", "conf", "probability", "prob")
_LEAST_METRES = 0.001  # a finer resolution is in degrees


def drawn_features(
    vectors: Mapping[int, Vector],
    scenes: Sequence[Scene],
    label: str,
    legend: Legend,
    rules: Rules,
    notes: list[Note],
) -> dict[int, SourceImages]:
    """Each of these on the scenes' grids, which are those of the source called `label`."""
    found, known = {}, ClassCodes(dict(legend.names), bool(rules.legend.names))
    grids, names = [scene.image.grid for scene in scenes], [scene.image.name for scene in scenes]
    for position, vector in vectors.items():
        drawn = _rasters(vector, grids, label, known, rules, notes)
        if vector.role == "reference" and len(known.used) > 1:
            notes += rules.settled(_background_doubts(vector, grids[0], rules))
        source = replace(vector.source, threshold=None, nodata=None)
        rasters = [as_asked(own, vector.role, rules) for own in drawn]
        found[position] = SourceImages(
            source, vector.role, vector.features.name, names, rasters, len(scenes) > 1
        )
    notes += known.notes
    return found


def _background_doubts(vector: Vector, grid: Grid, rules: Rules) -> Iterator[Doubt]:
    """On the ground, polygons of several classes may as well be samples as footprints."""
    if grid.crs and rules.background is None and not rules.spatial.of_instances:
        evidence = f"Nothing says what lies outside the polygons of {vector.features.name}."
        readings = (
            Reading("it was not labelled", "--background none"),
            Reading("it is the class 0", "--background 0"),
        )
        yield Doubt("background", evidence, readings)


def _rasters(
    vector: Vector,
    grids: Sequence[Grid],
    label: str,
    known: ClassCodes,
    rules: Rules,
    notes: list[Note],
) -> list[DrawnRaster]:
    features, labels = vector.features, _labels(vector, known, rules)
    only = min(known.used) if len(known.used) == 1 else 1
    codes = [only] * len(features.geometries) if labels is None else _codes(labels, vector, known)
    numbers = np.flatnonzero(_have_area(features, notes) & _reaching(vector, notes))
    outlines = [Outlines.of_rings([])] * len(grids)
    if len(numbers):
        is_in_pixels = features.may_be_pixels and grids[0].transform and not grids[0].crs
        kept = replace(
            features,
            geometries=features.geometries[numbers],
            crs=None if is_in_pixels else features.crs,
        )
        polygons = Polygons.coded(kept, list(range(len(numbers))))
        placed = polygons.on_each([(grid, label) for grid in grids], notes)
        notes += beyond_notes(polygons, placed)
        outlines = list(map(_outlines, placed))
    names = {code: known.names[code] for code in known.names.keys() & set(codes)}
    first = DrawnRaster(
        name=features.name,
        grid=grids[0],
        dtype=np.dtype(np.int64),
        shapes=outlines[0],
        codes=np.array([codes[n] or 0 for n in numbers], np.int64),
        is_void=np.array([codes[n] is None for n in numbers], bool),
        is_crowd=np.zeros(len(numbers), bool),
        entries=_Numbered(numbers),
        has_classes=labels is not None or only != 1,
        classes=Legend({0: "background", **names} if names else {}),
    )
    return [first.like(grid=grid, shapes=own) for grid, own in zip(grids, outlines, strict=True)]


def _have_area(features: Features, notes: list[Note]) -> Column:
    every = np.arange(len(features.geometries))
    has_area = np.isin(every, Shapes.of(features.geometries, every).owners)
    if len(every) and not has_area.any():
        raise InputError(
            f"{features.name} holds no polygons. For reference points, use segeval estimate."
        )
    notes += no_area_notes(features.name, [f"feature {n + 1}" for n in every[~has_area]])
    return has_area


@dataclass(frozen=True)
class _Numbered:
    numbers: Column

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
    if fractions := [own for own in labels if isinstance(own, float) and own % 1]:
        raise InputError(
            f"{vector.features.name} has classes that are fractions, such as {fractions[0]:g}. "
            "Choose a field of class codes or names with --field."
        )
    typed = [
        int(own) if isinstance(own, int | float) else own if own is None else str(own)
        for own in labels
    ]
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
            f"{features.name} has none. Rename its field of scores to one of those, or leave the "
            "option out."
        )
    try:
        scores = np.array([float(own) for own in features.field(field, "")])
    except (TypeError, ValueError):
        raise InputError(
            f"In {features.name}, not every feature has a number as its {field}. Fill in the "
            f"others, or leave out --{vector.role}-threshold."
        ) from None
    notes.append(threshold_note(features.name, int((scores >= least).sum()), len(scores), least))
    return scores >= least


def _outlines(placed: PolygonRaster) -> Outlines:
    if len(placed.unprojected.owners):
        raise InputError(
            f"Some polygons of {placed.name} cross an edge of the raster's projection, which tears "
            "them apart. Reproject them to the raster's CRS first."
        )
    return Outlines.of(*corners_of(placed.shapes), placed.codes[placed.owners])


def blank_frame(vectors: Sequence[Vector], rules: Rules, notes: list[Note]) -> Source:
    """A raster that stands in for the reference, until the scene has its grid."""
    scored = [own.features for own in vectors if own.role in SCORED_ROLES]
    mask = next((own.features for own in vectors if own.role == "mask"), None)
    nothing = {name: np.empty(0, bool) for name in ("codes", "is_void", "is_crowd")}
    raster = DrawnRaster(
        name=scored[0].name,
        grid=_frame(scored, mask, rules, notes),
        dtype=np.dtype(np.uint8),
        shapes=Outlines.of_rings([]),
        entries=(),
        classes=Legend(),
        **cast(Any, nothing),
    )
    return Source(raster)


def _frame(
    scored: Sequence[Features], mask: Features | None, rules: Rules, notes: list[Note]
) -> Grid:
    """The grid on which polygons are scored against polygons. It holds them all, or the mask."""
    size, given = rules.options["resolution"], rules.image_size
    if (reference := next((own for own in scored if len(own.geometries)), None)) is None:
        raise InputError(
            f"Neither {scored[0].name} nor the map has any features, so there is nothing to score. "
            "Check that they are the right files."
        )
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
                f"{reference.name} has a CRS, and --image-size is for polygons in columns and "
                "rows. Leave it out, and give only --resolution."
            )
        step = size or 1
        return Grid(
            checked_frame(given[0] / step, given[1] / step, rules), (step, 0, 0, 0, step, 0)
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
    shape = checked_frame(top - bottom, right - left, rules)
    grid = Grid(shape, (size, 0, left * size, 0, -size, top * size), crs)
    unit = " m" if crs and crs != reference.crs else ""
    around = f"the box around {'the mask' if mask else 'them all'}"
    text = (
        f"The polygons are scored on {grid.describe_size()} of {size:g}{unit}, in {around}. "
        "Accuracy and ICE depend on how much background that box holds."
    )
    notes.append(
        Note("frame", text, "" if mask else "To set the study area yourself, give --mask.")
    )
    notes += [pixel_coordinates_note(reference.name)] if are_pixels and reference.crs else []
    return grid


def _bounds(features: Features, crs: str | None) -> Any:
    x, y = shapely().get_coordinates(features.geometries).T
    if crs and features.crs:
        x, y = reproject(x, y, features.crs, crs)
    if not (len(x) and np.isfinite([x, y]).all()):
        raise InputError(
            f"The polygons of {features.name} cannot be projected to {crs_name(crs)}. Check that "
            "each file has the right CRS."
        )
    return np.min(x), np.min(y), np.max(x), np.max(y)
