"""Contenders that do the same work in turn, and must give the same answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import click

from benchmarks.measure import Run
from benchmarks.targets import Target

PATIENCE = 15  # seconds, after which a contender is not run again


class Disagreement(click.ClickException):
    """Speed means nothing beside a wrong answer."""


@dataclass(frozen=True)
class Contender:
    name: str
    run: Callable[[], Run]
    peer: str | None = None  # the name by which --peers chooses it
    tolerance: float = 0  # how far its answer may rightly lie from segeval's
    once: bool = False


@dataclass(frozen=True)
class Race:
    """The first contender is segeval, with which the others are compared."""

    title: str
    contenders: Sequence[Contender]
    targets: Sequence[Target] = ()


@dataclass(frozen=True)
class Result:
    seconds: float
    peak: int | None
    runs: int
    distance: float | None  # from the first contender's answer, summed over the cells


def distance(ours, theirs):
    return sum(abs(ours.get(key, 0) - theirs.get(key, 0)) for key in ours.keys() | theirs.keys())


def hold(contenders, repeats):
    """The best time of each contender, by name, over a warm-up and `repeats` more rounds."""
    runs = {contender.name: [] for contender in contenders}
    distances = {}
    for turn in range(1 + repeats):
        for contender in contenders:
            own = runs[contender.name]
            # segeval's warm-up may have gone on compiling, so it never stands alone.
            owed = turn == 1 and contender is contenders[0]
            tired = sum(run.seconds for run in own) > PATIENCE and not owed
            if tired or (own and contender.once):
                continue
            own.append(contender.run())
            distances[contender.name] = _check(contender, own[-1], runs[contenders[0].name][0])
    return {name: _best(own, distances[name]) for name, own in runs.items()}


def _check(contender, run, first):
    if run.answer is None:
        return None
    apart = distance(first.answer, run.answer)
    if not apart <= contender.tolerance:
        raise Disagreement(f"{contender.name} and segeval disagree, by {apart:,} in all.")
    return apart


def _best(runs, apart):
    warm = runs[1:] or runs
    peak = None if warm[0].peak is None else max(run.peak for run in warm)
    return Result(min(run.seconds for run in warm), peak, len(warm), apart)
