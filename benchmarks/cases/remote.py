"""COGs on a server that is 50 ms away, against the same files on the disk."""

import json

import click
import numpy as np
from rasterio.transform import from_origin

from benchmarks import landscapes
from benchmarks.contenders import evaluate, in_release, python_peer
from benchmarks.race import Race
from benchmarks.scenes import write_raster
from benchmarks.server import Server, files_in, running
from benchmarks.targets import faster_than, time_within

_DELAY, _THREADS, _ACROSS = 0.05, 16, 8
_LOCAL, _SCRIPT = "segeval on the disk", f"rasterio + bincount on {_THREADS} threads"
_OWN = "segeval on a catalogue of only those items"
_SIDES = "reference", "predicted"
_DEGREES = 3  # the side of a tile, as WorldCover's are


def _tiles(setting, tiles, side):
    """A folder of COGs for each side, and their names with their boxes."""
    land = landscapes.dense(setting)
    corners = [(_DEGREES * (n % _ACROSS), _DEGREES * (n // _ACROSS)) for n in range(tiles)]
    boxes = {f"{x}_{y}.tif": (x, y, x + _DEGREES, y + _DEGREES) for x, y in corners}

    def build(folder):
        for name, pixels in zip(_SIDES, land.mirrored(side), strict=True):
            (folder / name).mkdir()
            for number, (file, (west, _, _, north)) in enumerate(boxes.items()):
                place = from_origin(west, north, _DEGREES / side, _DEGREES / side)
                own = np.roll(pixels, 97 * number, axis=(0, 1))
                cog = {"driver": "COG", "compress": "deflate", "resampling": "nearest"}
                write_raster(folder / name / file, own, crs="EPSG:4326", transform=place, **cog)

    return setting.cached(f"cogs-{land.name.replace(' ', '-')}-{tiles}-{side}", build), boxes


def _catalogue(side, boxes):
    items = [
        {
            "type": "Feature",
            "stac_version": "1.0.0",
            "id": file.removesuffix(".tif"),
            "bbox": box,
            "geometry": {"type": "Polygon", "coordinates": [_ring(*box)]},
            "properties": {"datetime": "2021-01-01T00:00:00Z"},
            "assets": {"map": {"href": f"{side}/{file}", "roles": ["data"]}},
        }
        for file, box in boxes.items()
    ]
    return json.dumps({"type": "FeatureCollection", "features": items}).encode()


def _ring(west, south, east, north):
    return [(west, south), (east, south), (east, north), (west, north), (west, south)]


def _serving(folder, documents):
    files = files_in(folder)
    return running(Server(lambda asked: documents.get(asked.path[1:]) or files(asked), _DELAY))


def many_cogs(setting):
    tiles, side = setting.size((40, 4096), (3, 512))
    folder, boxes = _tiles(setting, tiles, side)
    with _serving(folder, {f"{own}.json": _catalogue(own, boxes) for own in _SIDES}) as server:
        urls = [f"{server.url}/{own}/{file}" for file in boxes for own in _SIDES]
        contenders = [
            evaluate(*(f"{server.url}/{own}.json" for own in _SIDES)),
            evaluate(*(folder / own for own in _SIDES), name=_LOCAL),
            python_peer(_SCRIPT, "script", "threaded", _THREADS, *urls),
        ]
        title = f"{tiles} pairs of COGs of {side:,}² in two catalogues, 50 ms away"
        yield Race(title, contenders, [time_within(_LOCAL, 4), faster_than(_SCRIPT, 1)])


def one_cog(setting):
    folder, (file,) = _tiles(setting, 1, side := setting.size(8192, 512))
    with _serving(folder, {}) as server:
        urls = [f"{server.url}/{own}/{file}" for own in _SIDES]
        contenders = [
            evaluate(*urls),
            evaluate(*(folder / own / file for own in _SIDES), name=_LOCAL),
            python_peer(_SCRIPT, "script", "threaded", _THREADS, *urls),
            *in_release(setting, evaluate(*urls).run),
        ]
        title = f"One pair of COGs of {side:,}², 50 ms away"
        yield Race(title, contenders, [time_within(_LOCAL, 4), faster_than(_SCRIPT, 1)])


def district(setting):
    """The server has no file for the items of the rest of the world."""
    folder, boxes = _tiles(setting, *setting.size((40, 4096), (3, 512)))
    corners = ((x, y) for x in range(-120, 75, _DEGREES) for y in range(-60, 60, _DEGREES))
    world = {f"{x}_{y}.tif": (x, y, x + _DEGREES, y + _DEGREES) for x, y in corners}
    touched = {file: boxes[file] for file in ("0_0.tif", "3_0.tif")}
    documents = {f"all-{own}.json": _catalogue(own, world) for own in _SIDES}
    documents |= {f"own-{own}.json": _catalogue(own, touched) for own in _SIDES}
    outline = {"type": "Polygon", "coordinates": [[(2, 1), (4, 0.5), (3.5, 2.5), (2, 1)]]}
    mask = setting.cached("district", lambda own: (own / "d.json").write_text(json.dumps(outline)))
    with _serving(folder, documents) as server:

        def of(kind, **name):
            urls = (f"{server.url}/{kind}-{own}.json" for own in _SIDES)
            return evaluate(*urls, "--mask", mask / "d.json", **name)

        title = f"A district of 2 items in two catalogues of {len(world):,}, 50 ms away"
        yield Race(title, [of("all"), of("own", name=_OWN)], [time_within(_OWN, 1.5)])
        asked = {
            own.path.split("/")[-1].partition(".")[0] for own in server.log if ".tif" in own.path
        }
        if others := asked - {file.partition(".")[0] for file in touched}:
            raise click.ClickException(f"Items beyond the district were opened: {sorted(others)}")
