"""The whole command on folders of georeferenced tiles."""

from benchmarks import scenes
from benchmarks.contenders import RELEASE, evaluate, in_release
from benchmarks.race import Race
from benchmarks.targets import faster_than, memory_within, time_within

_PAIRED, _WHOLE = "segeval on tiles that pair by name", "segeval on the whole rasters"


def two_tilings(setting):
    yield _race(setting, (6, 6), (5, 7), time_within(_PAIRED, 1.5))


def many_tiles(setting):
    yield _race(
        setting, (setting.size(50, 5), 60), (setting.size(55, 7), 55), faster_than(RELEASE, 3)
    )


def _race(setting, ours, theirs, *targets):
    reference, predicted = scenes.worldcover(setting)
    tiled = scenes.tiles(setting, reference, *ours)
    mosaics = evaluate(tiled, scenes.tiles(setting, predicted, *theirs))
    contenders = [
        mosaics,
        *in_release(setting, mosaics.run),
        evaluate(tiled, scenes.tiles(setting, predicted, *ours), name=_PAIRED),
        evaluate(reference, predicted, name=_WHOLE),
    ]
    title = "WorldCover in {} × {} tiles against {} × {}".format(*ours, *theirs)
    return Race(title, contenders, [*targets, memory_within(_WHOLE, 1.5)])
