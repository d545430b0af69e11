"""The whole command on generated scenes of moderate size, with one thing changed at a time."""

import json
import sys
from dataclasses import replace
from functools import partial

from benchmarks import landscapes, scenes
from benchmarks.contenders import SCRIPT, SEGEVAL, evaluate, python_peer, script, sklearn
from benchmarks.measure import run_command
from benchmarks.race import Contender, Race
from benchmarks.targets import faster_than, time_within

_SIDES = (8192, 1024)  # full and quick
_ZONES_ACROSS = 8
_IMPORTS = "import numpy, rasterio"


def _scene(setting, layout="tiled", land=None):
    """A name, a reference and a map."""
    land, side = land or landscapes.dense(setting), setting.size(*_SIDES)
    return f"{land.name}, {side:,}²", *scenes.raster_pair(setting, land, side, layout)


def _against_script(what, name, *files):
    return Race(f"{what}, {name}", [evaluate(*files), script(*files)])


def dense(setting):
    name, *pair = _scene(setting)
    contenders = [evaluate(*pair), script(*pair), sklearn(*pair)]
    yield Race(f"Tiled, {name}", contenders, [faster_than(SCRIPT, 1)])


def fragmented(setting):
    yield _against_script("Tiled", *_scene(setting, land=landscapes.fragmented(setting)))


def noise(setting):
    land = landscapes.noise(10, setting.size(*_SIDES))
    yield _against_script("Tiled", *_scene(setting, land=land))


def strips(setting):
    yield _against_script("LZW strips", *_scene(setting, "strips"))


def tiled_striped(setting):
    (name, _, tiled), (_, striped, _) = _scene(setting), _scene(setting, "strips")
    yield _against_script("A tiled map against strips", name, striped, tiled)


def float32(setting):
    yield _against_script("float32", *_scene(setting, "float32"))


def three_maps(setting):
    name, reference, predicted = _scene(setting)
    others = [scenes.shifted_map(setting, predicted, pixels) for pixels in (1, 2)]
    yield _against_script("Three maps", name, reference, predicted, *others)


def zones(setting):
    yield _zones_race(setting, _ZONES_ACROSS, 1)
    yield _zones_race(setting, 3, setting.size(2500, 20))


def _zones_race(setting, across, pieces):
    name, *pair = _scene(setting)
    polygons = scenes.zone_polygons(setting, setting.size(*_SIDES), across, across, pieces)
    options = ("--zones", polygons, "--zone-field", "name", "--by", "zone")
    return Race(
        f"{across**2} zones{f' of {4 * pieces:,} corners' * (pieces > 1)}, {name}",
        [
            evaluate(*pair, *options, parse=_parse_zones),
            python_peer(SCRIPT, "script", "zones", *pair, polygons),
        ],
        [faster_than(SCRIPT, 1)],
    )


def _parse_zones(text):
    answer = {}
    for unit in json.loads(text)["maps"][0]["units"]:
        answer[unit["zone"], "scored"] = unit["scored"]
        answer[unit["zone"], "correct"] = round(unit["scored"] * unit["overall"]["accuracy"])
    return answer


def start_up(setting):
    pair = scenes.raster_pair(setting, landscapes.noise(10, 256), 256)
    # Each run starts in a new folder, so a cache at a relative path is empty.
    cold = evaluate(*pair, name="first run, compiling", environment={"NUMBA_CACHE_DIR": "cache"})
    usage = Contender("`--help`", partial(run_command, [*SEGEVAL, "--help"]))
    imports = Contender(f"`{_IMPORTS}`", partial(run_command, [sys.executable, "-c", _IMPORTS]))
    yield Race(
        "Start-up, a 256² pair",
        [evaluate(*pair), imports, replace(cold, once=True), usage],
        [time_within(imports.name, 2.2)],
    )
