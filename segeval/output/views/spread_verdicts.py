"""What a spread from place to place says, in plain sentences, and which levels those are about."""

import math
from collections.abc import Iterator, Sequence
from typing import TypeVar

from segeval.model.layout import SUBSETS
from segeval.output.words import (
    describe_level,
    in_a_sentence,
    named,
    phrase,
    rounded_percent,
    whole_percent,
    with_position,
)
from segeval.results import Entry, Result
from segeval.stats.reproducibility import AtLevel, LevelSpread, WorstUnit
from segeval.stats.reproducibility.levels import corrects_for_chance
from segeval.stats.reproducibility.variance import FEWEST_UNITS
from segeval.stats.scores import ChosenMetric
from segeval.text import and_listing

Level = TypeVar("Level", bound=AtLevel)
_MICE, _ACCURACY = ChosenMetric("mice"), ChosenMetric("accuracy")
_NOTABLE_SHARE_OF_ERRORS = 0.2


def leading_level(levels: Sequence[Level]) -> Level:
    """Images if there are enough of them, and otherwise the first level."""
    finest = [level for level in levels if level.grain == levels[0].grain]
    images = [level for level in finest if level.across == "image" and level.used >= 10]
    return (images or finest)[0]


def main_levels(entry: Entry) -> list[LevelSpread]:
    """The leading level, then any zones and groups. Whoever names those wants to hear of them."""
    lead = leading_level(entry.spreads)
    subsets = (own for own in entry.spreads if own.across in SUBSETS and own.grain == lead.grain)
    return [lead, *(level for level in subsets if level is not lead)]


def has_share(level: LevelSpread, metric: ChosenMetric = _MICE) -> bool:
    return math.isfinite(level.scores[metric].prevalence_share)


def _share_elsewhere(levels: Sequence[LevelSpread], metric: ChosenMetric, name: str) -> str:
    shares = [
        f"{whole_percent(level.scores[metric].prevalence_share)} in {describe_level(level)}"
        for level in levels
        if has_share(level, metric)
    ]
    if not shares:
        return "That share depends on the size of the places. Smaller --extents show how."
    return f"That share depends on the size of the places: for {name} it is {and_listing(shares)}."


def explain_runs(model: Entry, result: Result) -> list[str]:
    """How a model's spread between runs compares with its spread between places."""
    if len(model.runs) == 1:
        return ["One run cannot show how far runs differ."]
    level = leading_level(model.deviations)
    choices = filter(None, [result.given_metric, _MICE, _ACCURACY])
    metric = next(each for each in choices if math.isfinite(model.value(each)))
    runs, in_a_unit, places = level.scores[metric]
    sentences = [
        f"Over {len(model.runs)} runs, the {named(result, metric)} of {model.name} is "
        f"{_text(metric, model.value(metric))} on average, with a standard deviation of "
        f"{_text(metric, runs)}."
    ]
    if math.isfinite(places):
        more = "place" if places > in_a_unit else "run"
        are_alike = math.isclose(places, in_a_unit, rel_tol=0.2)
        verdict = "the two matter about equally" if are_alike else f"the {more} matters more"
        sentences.append(
            f"Among {describe_level(level)}, that deviation is {_text(metric, places)} from place "
            f"to place, and {_text(metric, in_a_unit)} from run to run in one place. So {verdict}."
        )
    return sentences


def explain_steadiest(entries: Sequence[Entry], result: Result) -> str:
    """Which of several maps varies least. They share their units, as those follow the reference."""
    metric = result.given_metric or _MICE
    levels = {entry.name: leading_level(entry.spreads) for entry in entries}
    deviations = ((level.scores[metric].sd, name) for name, level in levels.items())
    if len(ranked := sorted(own for own in deviations if math.isfinite(own[0]))) < 2:
        return "There are too few places to say which map is the steadiest."
    (least, steadiest), (most, other) = ranked[0], ranked[-1]
    return (
        f"Across {describe_level(levels[other])}, the standard deviation of "
        f"{named(result, metric)} is least for {steadiest} ({_text(metric, least)}) and most for "
        f"{other} ({_text(metric, most)}). That difference is not tested."
    )


def _judged_by(entry: Entry, result: Result) -> ChosenMetric:
    """The user's metric, or MICE, or accuracy if too few places have a mix of classes."""
    has_mice = any(level.scores[_MICE].used > 1 for level in entry.spreads)
    return result.given_metric or (_MICE if has_mice else _ACCURACY)


def _usable_levels(entry: Entry, metric: ChosenMetric) -> list[LevelSpread]:
    return [level for level in entry.spreads if level.scores[metric].used > 1]


def explain_steadiness(entry: Entry, result: Result) -> list[str]:
    """How far the score varies, and where it is worst."""
    metric = _judged_by(entry, result)
    name = named(result, metric)
    if not (levels := _usable_levels(entry, metric)):
        return [f"There are too few places to say how steady {name} is."]
    lead = leading_level(levels)
    own = lead.scores[metric]
    sentences = [
        f"Pooled {name} is {_text(metric, own.pooled)}. Across {own.used:,} "
        f"{describe_level(lead)} its median is {_text(metric, own.median)}, and the middle half "
        f"lie from {_text(metric, own.q1)} to {_text(metric, own.q3)}."
    ]
    if metric == _MICE and own.pooled - own.median > 0.1:
        sentences.append(
            "The pooled value is well above the typical one, since it also rewards telling whole "
            "regions apart, and places of nearly one class count in it."
        )
    return [*sentences, *explain_places(entry, result)]


def explain_prevalence(entry: Entry, result: Result) -> list[str]:
    """How much of the variation goes with prevalence, and what extent and grain change."""
    metric = _judged_by(entry, result)
    name = named(result, metric)
    if not (levels := _usable_levels(entry, metric)):
        return []
    finest = [level for level in levels if level.grain == levels[0].grain]
    lead = leading_level(levels)
    sentences = list(_explain_share(lead, finest, metric, name))
    if len(tiles := [level for level in finest if level.extent]) > 1:
        small, large = (_text(metric, tiles[at].scores[metric].sd) for at in (0, -1))
        sentences.append(
            f"The standard deviation of {name} is {small} in tiles of {tiles[0].extent:,} "
            f"pixels, and {large} in tiles of {tiles[-1].extent:,}."
        )
    if (coarsest := entry.spreads[-1]).grain != lead.grain:
        pooled = _text(metric, coarsest.scores[metric].pooled)
        sentences.append(f"At grain {coarsest.grain}, pooled {name} is {pooled}.")
    return sentences


def explain_places(entry: Entry, result: Result) -> Iterator[str]:
    """Where one map does worst: among its tiles or images, its zones and its groups."""
    metric = _judged_by(entry, result)
    for level in main_levels(entry):
        if (own := level.scores[metric]).used < 2:
            continue
        kind, unseen = level.across, level.left_out_errors
        if kind in SUBSETS:
            yield (
                f"Across {own.used:,} {kind}s, {named(result, metric)} runs from "
                f"{_text(metric, own.min)} to {_text(metric, own.max)}, with a standard "
                f"deviation of {_text(metric, own.sd)}."
            )
        if corrects_for_chance(metric.name) and unseen.share >= _NOTABLE_SHARE_OF_ERRORS:
            place = with_position(unseen.unit, unseen.lat, unseen.lon)
            yield (
                f"{whole_percent(unseen.share)} of the errors of {entry.name} lie in {kind}s that "
                "have nearly one class only, or few scored pixels. The spread of MICE leaves "
                f"those out. Among them, {place} has the most errors, and an accuracy of "
                f"{_text(_ACCURACY, unseen.accuracy)}.{_largest_error(unseen.largest_confusion)}"
            )
        for worst in level.worst[:1]:
            yield _explain_worst(worst, kind, metric, named(result, metric)) + _largest_error(
                worst.largest_confusion
            )


def _explain_worst(worst: WorstUnit, kind: str, metric: ChosenMetric, words: str) -> str:
    place = with_position(worst.unit, worst.lat, worst.lon)
    if worst.value is not None:
        return f"The worst {kind} is {place}, with {words} {_text(metric, worst.value)}."
    name, found, expected = "accuracy", worst.accuracy, worst.expected_accuracy
    if math.isfinite(worst.expected_mice):
        name, found, expected = "mice", worst.mice, worst.expected_mice
    return (
        f"The weakest {kind} for its mix of classes is {place}, with {phrase(name)} "
        f"{in_a_sentence(name, found, 3)} where that mix predicts "
        f"{in_a_sentence(name, expected, 3)}."
    )


def _text(metric: ChosenMetric, value: float) -> str:
    return in_a_sentence(metric.name, value, 3)


def _largest_error(confusion: str) -> str:
    return f" Its largest error is {confusion}." if confusion else ""


def _explain_share(
    lead: LevelSpread, levels: Sequence[LevelSpread], metric: ChosenMetric, name: str
) -> Iterator[str]:
    own = lead.scores[metric]
    if has_share(lead, metric):
        share, other = rounded_percent(own.share), _MICE if metric == _ACCURACY else _ACCURACY
        against = ""
        if other.name in lead.scores and has_share(lead, other):
            theirs = whole_percent(lead.scores[other].prevalence_share)
            against = f" For {phrase(other.name)} it is {theirs}."
        yield (
            f"Among {describe_level(lead)}, {share.value} ({share.span()}) of the variance of "
            f"{name} goes with how common each class is there. That is its prevalence share, and "
            f"the rest is the map's own unevenness, and noise.{against}"
        )
        yield _share_elsewhere([level for level in levels if level is not lead], metric, name)
    elif min(own.used, lead.used) < FEWEST_UNITS:
        yield "There are too few places to say how much of the variation is prevalence."
