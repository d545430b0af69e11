"""Each sample point's label, what the map says of it, and whether it can be scored."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.checks.map_alone import MapScan, MapSizes, plan_one_map, scan_map
from segeval.doubts import Doubt
from segeval.errors import InputError
from segeval.formats.features import pixel_coordinates_note
from segeval.formats.gdal.access import gdal_settings
from segeval.formats.gdal.stamps import check_unchanged
from segeval.formats.legends.codes import (
    as_number,
    is_no_label,
    names_beside_codes,
    names_from_labels,
    split_label,
)
from segeval.formats.legends.load import load_recoding
from segeval.formats.tables.points import Samples
from segeval.geo.crs import crs_name
from segeval.geo.grid import Grid
from segeval.inputs.choices import until_settled
from segeval.inputs.files import Listed
from segeval.inputs.names import typed_codes
from segeval.inputs.plan import ScanPlan
from segeval.inputs.spec import Request, Rules, Source, Spots
from segeval.measures.points import (
    Places,
    PointClasses,
    are_enclosed,
    classes_at,
    classes_near,
    place_points,
)
from segeval.model.layout import ZoneKey
from segeval.model.legend import Legend, covers_of, folded, transition_name
from segeval.model.markers import MASKED, OUTSIDE, PREDICTED_NODATA, REFERENCE_NODATA, UNCLASSIFIED
from segeval.model.provenance import input_paths
from segeval.notes import Note, as_texts
from segeval.paths import is_path, is_remote
from segeval.scan.execution import Execution
from segeval.text import listing, plural

_BEFORE = "--before-field"

_MOST_GAPS_LOOKED_AT = 100
_NOT_SCANNED = Note(
    "only the points' blocks",
    "The sizes of the strata are known, so the map on the server is read only at the points.",
    "The estimates cover the ground that those sizes describe, which may be only a part of the "
    "map. They may lack a class that lies at no point.",
)
# In order of precedence.
_LEFT_OUT = {
    "masked": "outside the mask",
    "repeated": "whose location another row has",
    "reference_nodata": "with no label",
    "ignored": "with an ignored label",
    "outside": "outside the map",
    "predicted_nodata": "where the map has nodata or an ignored code",
}


@dataclass(frozen=True)
class SampledMap:
    """Each point's class (None if it has none) and zone, and the map's sizes.

    Attributes:
        markers: For a point with no class, why it has none.
        sizes: Empty without a scan of a raster.
        pixel_hectares: The ground area of each point's pixel, or None without a CRS.
        merges_classes: Whether recoding made one class of several that the file keeps apart.
        pixels: Each point's scene, row and column.
        has_scattered_gaps: Whether its nodata at the points is speckle, and no clip or cloud.
        nearby: The classes that it has within any tolerance of each point.
    """

    name: str
    legend: Legend
    predicted: list[int | None]
    markers: Column
    zones: list[Any] | None = None
    classes: tuple[int, ...] = ()
    sizes: MapSizes = field(default_factory=lambda: MapSizes({}, {}))
    pixel_hectares: Floats | None = None
    merges_classes: bool = False
    pixels: Column | None = None
    has_scattered_gaps: bool = False
    nodata_codes: tuple[float | None, ...] = ()
    notes: tuple[Note, ...] = ()
    sources: tuple[str, ...] = ()
    nearby: Sequence[Collection[int]] = ()


def point_codes(
    samples: Samples, option: str, source: Source, legend: Legend, rules: Rules
) -> list[int | None]:
    """A column of typed labels, after the same steps as pixels: recode, ignore, binary."""
    labels = samples.fields[option]
    codes = typed_codes(labels, source, legend.names, samples.name, samples.row_name)
    unchanged = {None, *legend.ignore}
    return [
        int(code != 0) if rules.options["binary"] and code not in unchanged else code
        for code in codes
    ]


def names_in_columns(
    samples: Samples, recodes: Mapping[str, Any], nodata: object
) -> dict[int, str]:
    """A legend from the columns of labels. `recodes` has each one's recoding, by its option."""

    def is_own_coding(labels: Sequence[object], recode: Any) -> bool:
        try:
            recoding = load_recoding(recode)
        except InputError:  # its new classes go by names that are not known yet
            return False
        has_numbers = any(as_number(label) is not None for label in labels)
        return not (recoding.labels or (recoding.pairs and has_numbers))

    def is_nodata(label: object) -> bool:
        number = as_number(label)
        return nodata is not None and number is not None and number == as_number(nodata)

    labels = (
        label
        for option, recode in recodes.items()
        if is_own_coding(samples.fields[option], recode)
        for label in samples.fields[option]
        if not is_nodata(label)
    )
    return names_from_labels(labels, samples.name)


def from_column(samples: Samples, request: Request, names: Mapping[int, str]) -> SampledMap:
    """The map as a column of the samples. `names` serve if there is no legend."""
    legend = replace(request.rules.legend, names=request.rules.legend.names or names)
    codes = point_codes(samples, "--predicted-field", request.maps["map"], legend, request.rules)
    predicted = [None if code in legend.ignore else code for code in codes]
    is_empty = np.array([code is None for code in codes])
    is_ignored = np.array([code in legend.ignore for code in codes])
    markers = np.where(is_empty, PREDICTED_NODATA, np.where(is_ignored, UNCLASSIFIED, 0))
    # One run of empty rows is work that was not finished.
    runs = np.count_nonzero(np.diff(is_empty.astype(int), prepend=0) == 1)
    return SampledMap("map", legend, predicted, markers, has_scattered_gaps=bool(runs > 1))


def from_raster(
    samples: Samples,
    request: Request,
    execution: Execution,
    tolerance: int | None,
    *,
    is_sized: bool,
) -> SampledMap:
    """Read the request's one map and its zones at the points, and scan them for their sizes.

    If the sample `is_sized` without that scan, a map on a server is spared it.
    """
    with gdal_settings():
        read = partial(_read, samples, execution, is_sized and not request.zones, tolerance)
        (plan, places, (codes, markers), scan), chosen = until_settled(request, read)
        scene, grid = plan.scenes[0], plan.scenes[0].image.grid
        sizes, notes = scan.sizes, [*scan.notes, *chosen]
        zone_codes = classes_at(plan.scenes, "zones", places).codes if scene.zones else None
        has_scattered_gaps = _has_scattered_gaps(plan, places, markers)
        nearby = [] if tolerance is None else classes_near(plan.scenes, places, tolerance)
    classes = tuple(sorted({*sizes.by_class()[0], *plan.declared}))
    legend = plan.legend
    is_recoded = request.rules.options["binary"] or (request.reference and request.reference.recode)
    if not (legend.names or is_recoded):
        legend = replace(legend, names=names_beside_codes(samples.fields["--field"], samples.name))
    notes += _edited_place_notes(samples, grid)
    if samples.crs and not grid.transform:
        notes.append(pixel_coordinates_note(samples.name))
    # A zone goes by its name if it has one, and otherwise by its code.
    named: dict[int, ZoneKey] = {
        code: zone for code, zone in plan.zone_names.by_code.items() if zone in sizes.zones
    }
    if plan.zone_names.complete:
        named = {code: plan.zone_names.key(code) for code in zone_codes or () if code is not None}
    layer = scene.predicted[0]
    pairs = layer.decoder.recoding.pairs
    # A code that is not recoded itself joins those that are recoded to it.
    targets = Counter(new for new in pairs.values() if new is not None)
    merges = any(times > 1 or new not in pairs for new, times in targets.items())
    return SampledMap(
        name=next(iter(request.maps)),
        legend=legend,
        predicted=codes,
        markers=markers,
        zones=zone_codes
        and [code if code is None else named.get(code, code) for code in zone_codes],
        classes=classes,
        sizes=sizes,
        pixel_hectares=places.hectares(plan.scenes) if sizes.pixels else None,
        merges_classes=merges or request.rules.options["binary"],
        pixels=np.column_stack(places),
        # A recoding to nodata says what its gaps mean.
        has_scattered_gaps=has_scattered_gaps and None not in pairs.values(),
        nodata_codes=(layer.decoder.nodata_code, layer.raster.nodata),
        notes=tuple(notes),
        sources=tuple(input_paths([plan.record()])),
        nearby=nearby,
    )


def _read(
    samples: Samples, execution: Execution, is_sized: bool, tolerance: int | None, request: Request
) -> tuple[tuple[ScanPlan, Places, PointClasses, MapScan], Iterator[Doubt]]:
    if is_sized and _is_on_a_server(request):
        # A tolerance may reach into an item that holds no point.
        only_at = None if tolerance else Spots(samples.x, samples.y, samples.crs)
        plan, places, at_points = _at_points(samples, replace(request, only_at=only_at))
        strata = [point.stratum for point in samples.drawn or ()]
        if not strata or strata == at_points.codes:
            layers = (layer for scene in plan.scenes for layer in scene.layers)
            check_unchanged(stamp for layer in layers for stamp in layer.raster.stamps)
            scan = MapScan(MapSizes({}, {}), [*plan.notes, _NOT_SCANNED], iter(()), [], {})
            return (plan, places, at_points, scan), scan.doubts
    plan, places, at_points = _at_points(samples, request)
    scan = scan_map(plan, execution)
    return (plan, places, at_points, scan), scan.doubts


def _is_on_a_server(request: Request) -> bool:
    (data,) = (source.data for source in request.maps.values())
    path = data.path_of(data.files[0]) if isinstance(data, Listed) else data
    return is_path(path) and is_remote(os.fspath(path))


def _at_points(samples: Samples, request: Request) -> tuple[ScanPlan, Places, PointClasses]:
    plan = plan_for_points(samples, request)
    places = place_points(plan.scenes, samples.x, samples.y, samples.crs)
    at_points = classes_at(plan.scenes, "predicted", places)
    if (at_points.markers == OUTSIDE).all():
        raise InputError(
            f"No point of {samples.name} lies on the map, which covers "
            f"{plan.scenes[0].image.grid.describe_extent()}. "
            f"The first is at x {samples.x[0]:.9g}, y {samples.y[0]:.9g}. "
            "Check --crs, and the order of the axes."
        )
    return plan, places, at_points


def _has_scattered_gaps(plan: ScanPlan, places: Places, markers: Column) -> bool:
    blank = np.flatnonzero(np.isin(markers, (PREDICTED_NODATA, REFERENCE_NODATA)))
    some = blank[:: 1 + len(blank) // _MOST_GAPS_LOOKED_AT]
    enclosed = are_enclosed(plan.scenes, Places(*(own[some] for own in places)))
    return bool(enclosed.sum() > len(some) / 2)


def _edited_place_notes(samples: Samples, grid: Grid) -> Iterator[Note]:
    if samples.other_places is None or not grid.transform:
        return
    (x, y), located = samples.other_places, grid.locate(samples.x, samples.y, samples.crs)
    apart = np.abs(np.subtract(grid.to_pixel(x, y), located)).max(axis=0)
    # If most lie far apart, x and y are only in another map's CRS.
    edited = np.flatnonzero(apart > 0.5)
    if np.median(apart) < max(grid.shape) and len(edited):
        text = (
            f"The columns x and y disagree with lon and lat for point {samples.named(edited)}. The "
            "points are placed by lon and lat."
        )
        yield Note("edited places", text, "To place them by x and y, give their --crs.")


def plan_for_points(samples: Samples, request: Request) -> ScanPlan:
    """The plan of a map on which the points can be placed. Call within `gdal_settings()`."""
    plan = plan_one_map(request, "An estimate")
    grid, map_name = plan.scenes[0].image.grid, plan.scenes[0].name
    if grid.crs and not samples.crs:
        raise InputError(
            f"{samples.name} has no CRS. Give the CRS of its x and y as --crs. The map's is "
            f"{crs_name(grid.crs)}."
        )
    if samples.crs and not grid.transform and not samples.may_be_pixels:
        raise InputError(
            f"{map_name} has no georeferencing to place the points by. Give a georeferenced map, "
            "or the map's class at each point as --predicted-field."
        )
    return plan


def in_gap(map: SampledMap) -> Column:
    """For each point, whether the map has nothing there. An ignored code is no gap."""
    return np.isin(map.markers, (OUTSIDE, PREDICTED_NODATA, REFERENCE_NODATA))


class Account(NamedTuple):
    """For each point, "scored" or the reason that it is not.

    Attributes:
        is_answered: Whether its label says all that is needed. An ignored label does so only
            where a map has no class either, and elsewhere it is as good as none.
    """

    status: Column
    is_answered: Column
    notes: list[Note]

    @classmethod
    def of(
        cls, samples: Samples, reference: Sequence[int | None], maps: Sequence[SampledMap]
    ) -> "Account":
        """All maps are scored on the same points."""
        markers, ignore = np.array([map.markers for map in maps]), maps[0].legend.ignore
        is_repeated = np.isin(np.arange(len(reference)), list(samples.repeated))
        is_unlabelled = np.array([code is None for code in reference])
        is_ignored = np.array([code in ignore for code in reference])
        is_unmapped = np.any([[code is None for code in map.predicted] for map in maps], axis=0)
        is_masked, is_outside = ((markers == marker).any(axis=0) for marker in (MASKED, OUTSIDE))
        applies = [is_masked, is_repeated, is_unlabelled, is_ignored, is_outside, is_unmapped]
        status, notes = np.select(applies, list(_LEFT_OUT), "scored"), []
        for reason, words in _LEFT_OUT.items():
            points = np.flatnonzero(status == reason)
            # Repeats get a note of their own, where they are found.
            if len(points) and reason != "repeated":
                words = words.replace("the map", "a map") if len(maps) > 1 else words
                text = (
                    f"Left out: {plural(len(points), 'point')} {words} ({samples.named(points)})."
                )
                notes.append(Note(reason, text))
        if not (status == "scored").any():
            raise InputError(f"Nothing is left to score. {' '.join(as_texts(notes))}")
        return cls(status, ~is_repeated & ~is_unlabelled & (~is_ignored | is_unmapped), notes)

    def totals(self, *, has_mask: bool) -> dict[str, int]:
        counts = {key: int((self.status == key).sum()) for key in ("scored", *_LEFT_OUT)}
        is_listed = {"masked": has_mask, "repeated": counts["repeated"] > 0}
        listed = {key: count for key, count in counts.items() if is_listed.get(key, True)}
        return {"total": len(self.status)} | listed

    def coverage(self, maps: Sequence[SampledMap]) -> float:
        """The share of the labelled points that lie in no gap of any map."""
        is_lost = np.isin(self.status, ("outside", "predicted_nodata"))
        gaps = (is_lost & np.any(list(map(in_gap, maps)), axis=0)).sum()
        return float(1 - gaps / (gaps + (self.status == "scored").sum()))


def as_label(cell: object) -> int | str | None:
    """A number if it spells one, so that 10, 10.0 and '10' are the same."""
    number = as_number(cell)
    if cell is None or number is not None:
        return number
    return str(cell).strip()


def as_groups(cells: Sequence[object]) -> list[Any]:
    """Typed names of zones or plots. Those that differ only in case or spacing are the first's."""
    spellings: dict[str, int | str | None] = {}
    labels = map(as_label, cells)
    return [own if own is None else spellings.setdefault(folded(str(own)), own) for own in labels]


def with_transitions(samples: Samples, legend: Legend) -> Samples:
    """The points with their labels at two dates made into one, if they have two."""
    covers = covers_of(legend)
    if _BEFORE not in samples.fields:
        one_class = {folded(cover) for cover in covers if as_number(cover) is None}
        for at, label in enumerate(samples.fields["--field"]):
            if folded(str(label)) in one_class:
                raise InputError(
                    "On a change map a label names two classes, such as "
                    f"'{transition_name(covers[0], covers[-1])}', but point {samples.named([at])} "
                    f"has '{label}' alone. Name the column of labels at the earlier date "
                    f"with {_BEFORE}."
                )
        return samples
    if not covers:
        raise InputError(
            f"{_BEFORE} needs a change map, with the .aux.xml that names its classes. Make one "
            "with segeval change --change-map."
        )
    dates = zip(samples.fields[_BEFORE], samples.fields["--field"], strict=True)
    names = [
        None if any(map(is_no_label, own)) else transition_name(*map(as_label, own))
        for own in dates
    ]
    codes = {folded(name): code for code, name in legend.names.items()}
    if unknown := [at for at, name in enumerate(names) if name and folded(name) not in codes]:
        raise InputError(
            f"Point {samples.named(unknown)} has a label that is not a class of the change map. "
            f"The label at each date must be one of {listing(covers, 12)}."
        )
    labels = [None if name is None else codes[folded(name)] for name in names]
    return replace(samples, fields=samples.fields | {"--field": labels})


def check_transitions(
    samples: Samples, reference: Sequence[int | None], legend: Legend, *, is_drawn_here: bool
) -> Iterator[Note]:
    """Raise if a label on a change map is no transition. A code means one only on its own map."""
    if not covers_of(legend):
        return
    known = {None, *legend.names, *legend.ignore}
    names = set(map(folded, legend.names.values()))
    # A label such as '2 to 99' would otherwise pass for the code 2 with a name.
    texts = (folded(str(label)) for label in samples.fields["--field"])
    are_misread = [text not in names and split_label(text)[1].startswith("to ") for text in texts]
    if unknown := [at for at, code in enumerate(reference) if code not in known or are_misread[at]]:
        raise InputError(
            f"This change map's codes run from 0 to {len(legend.names) - 1}, and point "
            f"{samples.named(unknown)} has a label that is none of them. Correct the label, or "
            "leave that code out with --ignore."
        )
    has_codes = any(as_number(label) is not None for label in samples.fields["--field"])
    if has_codes and samples.drawn and not is_drawn_here and _BEFORE not in samples.fields:
        text = (
            "the labels are codes, and a code means another change on a change map with other "
            "classes."
        )
        remedy = f"If the points were labelled for such a map, label them by name or use {_BEFORE}."
        yield Note("codes of another map", text, remedy, scope=samples.name)


def reference_codes(samples: Samples, map: SampledMap, request: Request) -> list[int | None]:
    assert request.reference is not None
    samples = with_transitions(samples, map.legend)
    return point_codes(samples, "--field", request.reference, map.legend, request.rules)
