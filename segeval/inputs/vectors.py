"""Polygons as the reference, as zones or as a mask, and the outlines of zones that were counted."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.doubts import Doubt, Reading, settle
from segeval.errors import FileError, InputError
from segeval.formats import open_features, open_rasters
from segeval.formats.features import Features
from segeval.formats.gdal.access import gdal_settings, open_dataset, reading
from segeval.formats.legends.codes import names_beside_codes
from segeval.formats.legends.load import load_recoding
from segeval.geo.shapes import Shapes, shapely
from segeval.inputs.files import first_raster, holds_annotations, is_folder
from segeval.inputs.names import typed_codes
from segeval.inputs.scene import Scene, SourceImages
from segeval.inputs.spec import Request, Role, Source, as_source, own_options
from segeval.model.layout import Zone, ZoneKey, codes_in, key_of
from segeval.model.legend import Legend
from segeval.model.provenance import IN_MEMORY, Run
from segeval.notes import Note
from segeval.paths import absolute, is_path, shown
from segeval.text import percent, plural

if TYPE_CHECKING:
    from segeval.formats.polygons import PolygonRaster, Polygons


_NOTABLE_OVERLAP = 0.01
_OF_RASTERS = {
    "reference": ("band", "threshold", "glob", "values"),
    "predicted": ("band", "glob", "values"),
    "zones": ("band", "threshold", "glob", "nodata", "recode"),
    "mask": ("band", "threshold", "glob", "nodata", "recode"),
}
_FIELD_ON_A_RASTER = {
    "reference": "--field names the class field of polygons",
    "predicted": "A field is for polygons or points",
    "zones": "--zone-field and --strata-field are for polygons",
}


class ZoneNames(NamedTuple):
    """The name of each zone's code. Polygons list all their zones, and a raster may not."""

    by_code: Mapping[int, Zone]
    complete: bool

    def key(self, code: int) -> ZoneKey:
        """The zone of a code from polygons, or the zones that share the ground."""
        return key_of(self.by_code[own] for own in codes_in(code))


@dataclass(frozen=True)
class Vector:
    """The features of a source."""

    role: Role
    source: Source
    features: Features
    are_strata: bool = False
    as_is: bool = False

    def burnt(
        self,
        scenes: Sequence[Scene],
        first: SourceImages,
        legend: Legend,
        background: int | str | None,
        notes: list[Note],
    ) -> SourceImages:
        """The polygons on each scene's grid, which are those of the source `first`."""
        from segeval.formats.polygons import Polygons

        source, name = self.source, self.features.name
        codes: list[int | None]
        fill = background if self.role == "reference" and isinstance(background, int) else None
        if self.role == "mask":
            codes = [1] * len(self.features.geometries)
        elif self.role == "zones":
            code_of = {zone: code for code, zone in self.zone_names().by_code.items()}
            codes = list(map(code_of.get, self.zones))
        else:
            # A recoding applies to pixels, unless it is of text labels or would change the fill.
            is_early = fill is not None or load_recoding(source.recode).labels
            now = source.recode if is_early else None
            codes = typed_codes(self._labels, replace(source, recode=now), legend.names, name)
            source = replace(source, nodata=None, recode=None if now else source.recode)
        polygons = Polygons.coded(self.features, codes, fill)
        rasters = polygons.on_each([(scene.image.grid, first.label) for scene in scenes], notes)
        if self.role == "reference":
            rasters = self._with_inner_polygons_on_top(polygons, rasters, legend, notes)
        elif self.role == "zones" and (overlaps := polygons.overlaps.by_codes()):
            rasters = self._with_overlaps(rasters, overlaps, notes)
        notes += beyond_notes(polygons, rasters) if self.role != "zones" else []
        return SourceImages(
            source, self.role, name, [s.image.name for s in scenes], rasters, len(scenes) > 1
        )

    def _with_inner_polygons_on_top(
        self, polygons: Polygons, rasters: list[PolygonRaster], legend: Legend, notes: list[Note]
    ) -> list[PolygonRaster]:
        """A pond that is drawn within a field lies on top of it, whichever the file has first."""
        name = self.features.name
        if not (pairs := polygons.overlaps.by_codes()):
            return rasters
        on_the_map = np.concatenate([np.append(r.owners, r.unprojected.owners) for r in rasters])
        unscored = [*legend.ignore, polygons.nodata]
        overlaps = polygons.overlaps.among(on_the_map, unscored)
        for code, share in overlaps.lost_to_order().items():
            if share > _NOTABLE_OVERLAP and code not in unscored:
                evidence = (
                    f"In {name}, {percent(min(share, 1))} of the class {code} lies under later "
                    "polygons of other classes, so that ground has two labels."
                )
                apart = Reading(
                    "the later polygon is not always the right one",
                    "--reference with polygons that do not overlap",
                )
                notes += settle([Doubt("two labels", evidence, (apart,))], as_is=self.as_is).notes
        buried = len(set(overlaps.earlier[overlaps.is_buried]))
        evidence = f"later polygons would hide {plural(buried, 'polygon')} within them"
        on_top = Reading("those inner ones lie on top", "no --as-is", options={"reorder": True})
        hidden = Doubt("hidden polygons", evidence, (on_top,), is_certain=True)
        if not (buried and settle([hidden], as_is=self.as_is).options):
            notes.append(_overlap_note(name, len(pairs)))
            return rasters
        text = (
            f"{evidence}, so {on_top.meaning}. "
            "In any other overlap, a pixel belongs to the later polygon in the file."
        )
        notes.append(Note(hidden.kind, text, "To keep the file's order, give --as-is.", scope=name))
        reordered = polygons.in_order(overlaps.order_that_buries_none())
        return [reordered.on(raster.grid, raster.name) for raster in rasters]

    def _with_overlaps(
        self,
        rasters: list[PolygonRaster],
        overlaps: Mapping[tuple[int, int], float],
        notes: list[Note],
    ) -> list[PolygonRaster]:
        """Zones share their pixels. Strata cannot."""
        from segeval.formats.polygons import OverlappingZones

        name, pairs = self.features.name, plural(len(overlaps), "pair")
        if not self.are_strata:
            text = (
                f"some zones overlap ({pairs}). Each zone is scored whole, and pooled results "
                "count each pixel once."
            )
            notes.append(Note("overlapping zones", text, scope=name))
            return OverlappingZones.of(rasters, overlaps)
        notes.append(_overlap_note(name, len(overlaps)))
        if (share := max(overlaps.values())) > _NOTABLE_OVERLAP:
            evidence = (
                f"The strata in {name} overlap, by up to {percent(min(share, 1))} of a stratum, "
                "and a pixel can be drawn from only one."
            )
            apart = Reading(
                "the ground that they share does not belong to the later polygon in the file",
                "--strata with polygons that do not overlap",
            )
            doubt = Doubt("overlapping strata", evidence, (apart,))
            notes += settle([doubt], as_is=self.as_is).notes
        return rasters

    def class_names(self) -> dict[int, str]:
        """Those that labels such as '2 - Forest' give, unless they are recoded."""
        return {} if self.source.recode else names_beside_codes(self._labels, self.features.name)

    def zone_names(self) -> ZoneNames:
        return ZoneNames(dict(enumerate(sorted(set(self.zones) - {None}))), complete=True)

    @property
    def _labels(self) -> list[Any]:
        if self.source.field is None and self.features.fields.keys() <= {"fid"}:
            return [1] * len(self.features.geometries)  # bare outlines are of one class
        return self.features.field(self.source.field, "--field")

    @property
    def zones(self) -> list[Any]:
        """Whole numbers if all the values are, and otherwise text. A null stays None."""
        values = self.features.field(self.source.field, "--zone-field")
        values = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
        whole = all(type(value) is int for value in values if value is not None)
        return [value if whole or value is None else str(value) for value in values]


def beyond_notes(polygons: Polygons, rasters: Sequence[PolygonRaster]) -> list[Note]:
    if len(rasters) > 1 or not (beyond := polygons.count_beyond(rasters[0])):
        return []
    text = (
        f"The map does not cover all of {plural(beyond, 'polygon')} in {polygons.name}. What lies "
        "beyond the map is not scored, and is not in any total of pixels."
    )
    return [Note("partial cover", text)]


def _overlap_note(name: str, pairs: int) -> Note:
    text = (
        f"polygons with different values overlap ({plural(pairs, 'pair')} of values). "
        "A pixel there belongs to the later one in the file."
    )
    return Note("overlapping polygons", text, scope=name)


def open_vectors(request: Request) -> dict[int, Vector]:
    """The sources that hold features, by their position among those of the request.

    Raise if an option suits only another kind.
    """
    vectors: dict[int, Vector] = {}
    takes_maps = request.reference is not None and not request.holds_scores
    for position, (role, source) in enumerate(request.sources):
        if role == "mask" and (source.field is not None or source.recode is not None):
            raise InputError(
                "A mask takes no field and no recoding. Leave those out: every pixel of it that is "
                "not 0 or nodata is scored."
            )
        may_be_empty = role == "predicted" or (
            role == "reference" and request.rules.spatial.of_instances
        )
        is_candidate = takes_maps or role != "predicted"
        if is_candidate and (features := open_features(source.data, may_be_empty=may_be_empty)):
            if unfit := [option for option in own_options(source) if option in _OF_RASTERS[role]]:
                raise InputError(
                    f"--{role}-{unfit[0]} is for rasters, and {features.name} holds polygons. "
                    "Leave it out."
                )
            are_strata = role == "zones" and request.zones_are_strata
            vectors[position] = Vector(
                role, source, features, are_strata, request.rules.options["as_is"]
            )
    has_maps = any(own.role == "predicted" for own in vectors.values())
    for position, (role, source) in enumerate(request.sources):
        if (
            source.field is not None
            and position not in vectors
            and not (role == "reference" and has_maps)
        ):
            name = "this array"
            if is_path(source.data):  # if it is no raster either, opening it says what it is
                name = first_raster(source.data, source.glob).name
            raise InputError(
                f"{_FIELD_ON_A_RASTER[role]}, and {name} is a raster. Leave the field out."
            )
    is_drawn = request.reference and holds_annotations(request.reference.data)
    if request.rules.background is not None and not (
        is_drawn or (request.reference and 0 in vectors)
    ):
        raise InputError(
            "--background is for a reference of polygons. Leave it out. To score a raster's nodata "
            "value as a class, give --reference-nodata none."
        )
    return vectors


def zones_source(keywords: Mapping[str, Any]) -> Source | None:
    """The zones among these keywords, if they are a file, in a form that holds from anywhere."""
    source = as_source(keywords.get("zones"))
    if not is_path(source.data):
        return None
    field = source.field or keywords.get("zone_field")
    return replace(source, data=absolute(os.fspath(source.data)), field=field)


def recorded_zones(runs: Sequence[Run]) -> Source | None:
    """The file of zones that all these scans had, if there is one."""
    sources = list(map(_zones_of_run, runs))
    described = [own and vars(own) for own in sources]
    return sources[0] if sources and described.count(described[0]) == len(sources) else None


def _zones_of_run(run: Run) -> Source | None:
    zones, field = run.options.get("zones"), run.options.get("zone_field")
    source = Source(**zones) if isinstance(zones, dict) else Source(zones)
    if source.data in (None, IN_MEMORY):
        return None
    return zones_source({"zones": replace(source, data=run.find(source.data)), "zone_field": field})


def zone_shapes(source: Source | None, zones: Sequence[Zone]) -> tuple[Column, str | None]:
    """A shape for each of these zones, and the shapes' CRS."""
    if source is None or is_folder(source.data):
        raise InputError(
            "A GIS layer of zones needs the zones' shapes, and there is no single file of them. "
            "Give one with --zones, or write a CSV file instead."
        )
    with gdal_settings():
        if features := open_features(source.data):
            labels = Vector("zones", source, features).zones
            shapes, crs = features.geometries, features.crs
        else:
            labels, shapes, crs = _traced(source, zones)
    geos, parts = shapely(), dict[Any, list[Any]]()
    polygons, owners = Shapes.of(geos.make_valid(shapes), np.arange(len(shapes)))
    for polygon, owner in zip(polygons, owners, strict=True):
        parts.setdefault(labels[owner], []).append(polygon)
    if not set(zones) <= set(labels):
        raise InputError(
            f"{shown(source.data)} has changed since its zones were counted. Score the map again "
            "with these zones."
        )
    return np.array([geos.union_all(parts[z]) if z in parts else None for z in zones], object), crs


def _traced(source: Source, zones: Sequence[Zone]) -> tuple[list[Any], Column, str | None]:
    import rasterio.features

    if own_options(source):
        raise InputError(
            "A GIS layer cannot be made from a raster of zones that has options of its own, such "
            "as a band or a recoding. Give the zones as polygons."
        )
    raster, *_ = open_rasters(source.data)
    with reading(raster.name), open_dataset(source.data) as dataset:
        outlines = [
            (shapely().geometry.shape(outline), value)
            for outline, value in rasterio.features.shapes(rasterio.band(dataset, 1))
        ]
        # rasterio says nothing of a read that fails here, and gives the outlines found so far.
        pixels = sum(shape.area for shape, _ in outlines) / abs(dataset.transform.determinant)
        if pixels < dataset.width * (dataset.height - 0.5):
            raise FileError(
                f"Cannot read {raster.name} to its end, to trace its zones. It may be damaged, so "
                "copy or export it again."
            )
    traced = [
        (shape, int(value))
        for shape, value in outlines
        if not np.isnan(value) and value != raster.nodata
    ]
    names = raster.legend([]).names if isinstance(zones[0], str) else {}
    shapes = np.array([shape for shape, _ in traced], object)
    return [names.get(code, code) for _, code in traced], shapes, raster.grid.crs
