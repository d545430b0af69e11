"""The items of a STAC item, item collection, search result, collection or catalogue.

pystac is not used: it follows no pages, and its requests would not have GDAL's credentials.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from segeval.errors import InputError
from segeval.formats import raster_suffixes
from segeval.formats.documents import resolved, whole_of
from segeval.formats.gdal.fetching import in_background
from segeval.model.legend import Legend
from segeval.paths import is_remote, shown, without_query

MOST_ITEMS = 200_000

_NO_MAP = {"thumbnail", "overview", "visual", "graphic", "metadata"}  # roles of an asset
_RASTER_TYPES = re.compile(r"image/(tiff|vnd\.stac\.geotiff|x\.geotiff|jp2)")
_COLOUR = re.compile(r"#?([0-9a-f]{6})(?:[0-9a-f]{2})?", re.IGNORECASE)

Json = Mapping[str, Any]
Box = tuple[float, float, float, float]


class Item(NamedTuple):
    """One tile at one date.

    Attributes:
        day: That of its `start_datetime`, or else its `datetime`, as in 2021-01-01, if any.
        box: West, south, east and north, in degrees. Across the antimeridian, east is past 180.
        base: The place that its links start from.
        assets: Each with any fields that its collection gives for all its items.
    """

    id: str
    day: str
    box: Box | None
    base: str
    assets: Mapping[str, Json]
    properties: Json

    def maps(self) -> list[str]:
        """The assets that could be a map."""
        rasters = [key for key, asset in self.assets.items() if _may_be_a_map(asset)]
        return [key for key in rasters if "data" in _roles(self.assets[key])] or rasters

    def path_of(self, asset: str) -> str:
        with _understanding(self.base, f", in the item {self.id}"):
            return resolved(self.assets[asset]["href"], self.base)

    def classes(self, asset: str) -> tuple[Legend, list[float]]:
        """What its classification, file and raster extensions say: the classes, and the nodata."""
        own, names, colours = self.assets[asset], dict[int, str](), dict[int, str]()
        with _understanding(self.base, f", in the classes or the nodata of the item {self.id}"):
            bands = [*(own.get("bands") or ())[:1], *(own.get("raster:bands") or ())[:1]]
            places = [*bands, own, self.properties]
            nodata = [float(v) for v in _first(places, "nodata", "file:nodata", as_list=True)]
            for entry in _first(places, "classification:classes", "file:values", as_list=True):
                titles = (entry.get(key) for key in ("title", "name", "description", "summary"))
                name, hint = (
                    next(filter(None, titles), ""),
                    _first([entry], "color_hint", "color-hint"),
                )
                codes = [int(code) for code in entry.get("values") or [entry["value"]]]
                if entry.get("nodata"):
                    nodata += codes
                    continue
                names |= dict.fromkeys(codes if name else (), " ".join(str(name).split()))
                if colour := _COLOUR.fullmatch(str(hint)):
                    colours |= dict.fromkeys(codes, f"#{colour[1].lower()}")
        return Legend(names, colours), [value for value in nodata if not math.isnan(value)]


def _first(places: Sequence[Json], *keys: str, as_list: bool = False) -> Any:
    found = (own[key] for own in places for key in keys if own.get(key) is not None)
    value: Any = next(found, [])
    return [value] if as_list and not isinstance(value, list) else value


def _roles(asset: Json) -> set[str]:
    return set(map(str, _first([asset], "roles", as_list=True)))


def _may_be_a_map(asset: Json) -> bool:
    has_suffix = without_query(asset["href"]).lower().endswith(raster_suffixes())
    is_raster = has_suffix or bool(_RASTER_TYPES.match(str(asset.get("type"))))
    return is_raster and not _roles(asset) & _NO_MAP


def is_stac(start: bytes) -> bool:
    """By the first bytes of a file. A search that found nothing has only its links."""
    has_assets = re.search(rb'"assets"\s*:\s*\{\s*"[^"]*"\s*:\s*\{', start)
    is_empty = re.search(rb'"features"\s*:\s*\[\s*\]', start) and b'"links"' in start
    return bool(start.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"{") and bool(
        b'"stac_version"' in start or (has_assets and b'"href"' in start) or is_empty
    )


@contextmanager
def _understanding(location: str, where: str = "") -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"'{error.args[0]}' is missing" if isinstance(error, KeyError) else error
        raise InputError(
            f"{shown(location)} is not valid STAC: {cause}{where}. Correct it, or give the rasters "
            "in a folder or a list."
        ) from None


class _Link(NamedTuple):
    """A request for a document, and what its collection says of its assets."""

    location: str
    headers: tuple[str, ...] = ()
    posted: str | None = None
    item_assets: Json = MappingProxyType({})
    is_next_page: bool = False


def read_items(location: str, stored: bytes) -> list[Item]:
    """Every item, through all pages and children. Raise unless they are all there."""
    items: dict[tuple[str, str, str], Item] = {}
    documents, seen = [(_Link(location), stored)], {_Link(location)[:3]}
    matched = 0
    with in_background() as background:
        while documents:
            links: list[_Link] = []
            for link, data in documents:
                with _understanding(link.location):
                    document = json.loads(data)
                    items |= {_identity(own): own for own in _items_in(document, link)}
                    links += _further(document, link)
                    matched = max(matched, _matched(document))
            if again := [own for own in links if own.is_next_page and own[:3] in seen]:
                raise InputError(
                    f"The pages of {shown(again[0].location)} run in a circle, so they never end. "
                    "Save all the items in one file, and give that."
                )
            links = list({own[:3]: own for own in links if own[:3] not in seen}.values())
            seen.update(own[:3] for own in links)
            if max(len(items), len(seen), matched) > MOST_ITEMS:
                raise InputError(
                    f"{shown(location)} has over {MOST_ITEMS:,} items, which is the limit. "
                    "Search it by place or by date."
                )
            asked = [background.ask(own.location, partial(whole_of, *own[:3])) for own in links]
            documents = [(own, found.result()) for own, found in zip(links, asked, strict=True)]
    if len(items) < matched:
        raise InputError(
            f"{shown(location)} matches {matched:,} items, and its pages give only {len(items):,}. "
            "Save all the items in one file, or give the URL of the search."
        )
    if not items:
        raise InputError(
            f"{shown(location)} has no STAC item. If it is a search, widen its area or its dates."
        )
    return list(items.values())


def _identity(item: Item) -> tuple[str, str, str]:
    """Pages may overlap, if the catalogue grew while they were read."""
    first = next(iter(item.assets.values()), {})
    return item.id, item.day, first.get("href", "").partition("?")[0]


def _links(document: Json, *relations: str) -> list[Json]:
    return [link for link in document.get("links") or () if link.get("rel") in relations]


def _matched(document: Json) -> int:
    counts = document.get("numberMatched"), (document.get("context") or {}).get("matched")
    return max(int(count or 0) for count in counts)


def _further(document: Json, source: _Link) -> Iterator[_Link]:
    base, kind = source.location, document.get("type")
    if kind == "Feature":
        return
    if kind == "FeatureCollection":
        if not source.is_next_page and _links(document, "prev", "previous"):
            raise InputError(f"{shown(base)} is a later page of a search. Give its first page.")
        for link in _links(document, "next")[:1]:
            yield _next_page(link, source)
        return
    item_assets = document.get("item_assets") or source.item_assets
    # An API lists its items by pages, and a static catalogue one by one.
    pages = [own for own in _links(document, "items") if "html" not in str(own.get("type"))]
    for link in pages[:1] or _links(document, "item", "child"):
        yield _Link(resolved(link["href"], base), item_assets=item_assets)


def _next_page(link: Json, source: _Link) -> _Link:
    location = resolved(link["href"], source.location, is_signed_alike=False)
    is_posted = str(link.get("method", "GET")).upper() == "POST"
    if link.get("merge") or (is_posted and not is_remote(location)):
        raise InputError(
            f"{shown(source.location)} has more pages, which only the search that made it can ask "
            "for. Save all the items in one file, or give the URL of the search."
        )
    headers = [f"{name}: {value}" for name, value in (link.get("headers") or {}).items()]
    headers += ["Content-Type: application/json"] if is_posted else []
    posted = json.dumps(link.get("body") or {}) if is_posted else None
    return _Link(location, tuple(headers), posted, source.item_assets, is_next_page=True)


def _items_in(document: Json, source: _Link) -> Iterator[Item]:
    if document.get("type") == "Feature":
        yield _item(document, source.location, source.item_assets)
    for feature in document["features"] if document.get("type") == "FeatureCollection" else ():
        own = [resolved(link["href"], source.location) for link in _links(feature, "self")]
        yield _item(feature, own[0] if own else source.location, source.item_assets)


def _item(feature: Json, base: str, item_assets: Json) -> Item:
    properties = feature.get("properties") or {}
    time = properties.get("start_datetime") or properties.get("datetime")
    assets = {key: {**item_assets.get(key, {}), **own} for key, own in feature["assets"].items()}
    if not all(isinstance(own["href"], str) for own in assets.values()):
        raise ValueError("an asset's href is no text")
    day = str(date.fromisoformat(time[:10])) if time else ""
    return Item(str(feature["id"]), day, _box(feature), base, assets, properties)


def _box(feature: Json) -> Box | None:
    """None if it gives none, or one that cannot be in degrees."""
    if box := feature.get("bbox"):
        west, south, east, north = map(float, [*box[:2], *box[len(box) // 2 :][:2]])
    elif (geometry := feature.get("geometry")) and "Polygon" in geometry["type"]:
        parts = geometry["coordinates"]
        polygons = parts if geometry["type"] == "MultiPolygon" else [parts]
        points = np.array([point[:2] for rings in polygons for point in rings[0]], float)
        (west, south), (east, north) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        if east - west > 180:  # it may as well run the other way round
            west, east = -180, 180
    else:
        return None
    east += 360 if east < west else 0
    is_sound = -360 <= west < east <= 540 and -90.1 <= south < north <= 90.1
    return (west, south, east, north) if is_sound else None
