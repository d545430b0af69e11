"""What the user asked to have compared: each source, and the rules that all of them share."""

import os
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from segeval.arrays import Floats
from segeval.doubts import Doubt, settle
from segeval.formats.legends.load import Preset, RecodeSource
from segeval.model.legend import Legend
from segeval.model.provenance import IN_MEMORY
from segeval.model.spatial import Spatial
from segeval.notes import Note
from segeval.options import filled
from segeval.options.reading import Band, Nodata, RequestOptions, Values
from segeval.paths import is_path, shown

Role = Literal["reference", "predicted", "zones", "mask"]
SCORED_ROLES: tuple[Role, ...] = ("reference", "predicted")


@dataclass(frozen=True, eq=False)
class Source:
    """A path, URL, folder or array with options of its own. It stands wherever a source can.

    For one map, each option takes the place of its ``predicted_`` keyword in `segeval.count`.

    Attributes:
        data: The path, URL, folder or array.
        nodata: A value in place of the file's own tag, or ``"none"``.
        recode: New codes for old: a dict, text such as ``"1=0,5=2"``, a table or a built-in name.
        band: A band from 1, or ``"argmax"``.
        threshold: Values from this one up are 1, and the rest 0.
        glob: Use only the folder's files that match.
        field: The field of polygons or points that holds their class or zone.
        values: Under ``instances``, ``"ids"``, or ``"classes"`` whose patches are the objects.
        date: Of a STAC catalogue, the year, month or day in which its items must start.
        asset: Of a STAC catalogue, the asset that is the map.
    """

    data: Any
    _: KW_ONLY
    nodata: Nodata | str | None = None
    recode: RecodeSource | None = None
    band: Band | None = None
    threshold: float | None = None
    glob: str | None = None
    field: str | None = None
    values: Values | None = None
    date: int | str | None = None
    asset: str | None = None


def as_source(source: Any) -> Source:
    return source if isinstance(source, Source) else Source(source)


def own_options(source: Source) -> dict[str, Any]:
    """The options that are set."""
    options = {name: value for name, value in vars(source).items() if name != "data"}
    return {name: value for name, value in options.items() if value is not None}


def recorded_path(source: Source) -> str:
    """How a recorded run refers to a source."""
    return os.fspath(source.data) if is_path(source.data) else IN_MEMORY


def nodata_value(source: Source) -> float | None:
    """The value that the user gave as nodata, if any. Any class name is a code by now."""
    return None if isinstance(source.nodata, str) else source.nodata


@dataclass(frozen=True)
class Rules:
    """What applies to every source. An option that is None is left to the checks after the scan.

    Attributes:
        options: With codes in place of the names of classes, and with any that doubts have chosen.
        legend: It includes the user's ignored and excluded codes.
        binary_is_stated: Whether the user said so, and no threshold or doubt.
    """

    options: RequestOptions
    legend: Legend
    preset: Preset
    spatial: Spatial
    binary_is_stated: bool
    joins_tiles: bool = True  # false only to read again a run that kept them apart
    joins_planes: bool = True  # likewise, for one that took slices or masks of classes as images
    bands_follow_legend: bool = True  # likewise, for a run that numbered an arg-max from 0
    misses_outside: bool = True  # likewise, for one that left out the ground beyond a map

    def choosing(self, **options: object) -> "Rules":
        """The same, as if the user had given these options too."""
        chosen = filled(RequestOptions, {**self.options, **options})
        return replace(self, options=chosen, spatial=Spatial.of(chosen))

    def settled(self, doubts: Iterable[Doubt]) -> list[Note]:
        """Raise for a doubt that only the user can settle. Under `as_is` each becomes a note."""
        return settle(doubts, as_is=self.options["as_is"]).notes

    @property
    def spacing(self) -> tuple[float, ...]:
        return tuple(self.options["spacing"] or ())

    @property
    def image_size(self) -> tuple[int, int] | None:
        given = self.options["image_size"]
        return (int(given[0]), int(given[1])) if given else None

    @property
    def crowds(self) -> tuple[int, ...]:
        given = self.options["crowds"]
        return tuple(map(int, given)) if isinstance(given, list) else ()

    @property
    def background(self) -> int | Literal["none"] | None:
        """The class of the ground outside the reference's polygons."""
        background = self.options["background"]
        return "none" if isinstance(background, str) else background


class Spots(NamedTuple):
    """Scattered places."""

    x: Floats
    y: Floats
    crs: str | None


@dataclass(frozen=True)
class Request:
    """The sources of one scan. A map may stand alone, with no reference, and so may a reference.

    Attributes:
        recorded: The options that were given, as a run records them.
        notes: Those on reading the options' tables.
        holds_scores: Whether the maps are a model's scores, and not classes.
        zones_are_strata: Whether a pixel may lie in only one of the zones.
        only_at: The only places that will be read, if there will be no scan.
    """

    reference: Source | None
    maps: Mapping[str, Source]
    zones: Source | None
    mask: Source | None
    rules: Rules
    recorded: Mapping[str, Any]
    notes: tuple[Note, ...] = ()
    holds_scores: bool = False
    zones_are_strata: bool = False
    only_at: Spots | None = None

    @property
    def sources(self) -> list[tuple[Role, Source]]:
        """In the order of a scene's layers."""
        maps: list[tuple[Role, Source | None]] = [("predicted", own) for own in self.maps.values()]
        every = [("reference", self.reference), *maps, ("zones", self.zones), ("mask", self.mask)]
        return [(role, source) for role, source in every if source]

    @cached_property
    def maps_in_each_file(self) -> Counter[str]:
        """By the name under which the file is shown."""
        return Counter(shown(own.data) for own in self.maps.values() if is_path(own.data))

    def without(self, positions: Container[int]) -> "Request":
        """Without the `sources` at these positions."""
        first = int(self.reference is not None)
        maps = {
            name: own
            for n, (name, own) in enumerate(self.maps.items(), first)
            if n not in positions
        }
        roles: dict[str, Any] = {
            role: None
            for n, (role, _) in enumerate(self.sources)
            if n in positions and role != "predicted"
        }
        return replace(self, maps=maps, **roles)

    @property
    def needs_gdal(self) -> bool:
        """Whether a source is a file or may have a CRS. GDAL's settings cost as much as a batch."""
        return any(is_path(own.data) or hasattr(own.data, "attrs") for _, own in self.sources)
