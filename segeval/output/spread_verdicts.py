"""What a reproducibility analysis says, in plain sentences."""

import math
from collections.abc import Iterator, Sequence

from segeval.model.layout import SUBSETS
from segeval.output.choice import (
    given_metric,
    named,
    shown_metrics,
    statistics_of,
    value_of,
)
from segeval.output.documents import Document
from segeval.output.words import (
    describe_level,
    metric_text,
    number,
    phrase,
    rounded_percent,
    whole_percent,
)
from segeval.stats.chosen import ChosenMetric
from segeval.stats.registry import MAIN_OVERALL
from segeval.stats.reproducibility.levels import corrects_for_chance
from segeval.stats.reproducibility.variance import FEWEST_UNITS
from segeval.text import distinct

_MICE, _ACCURACY = ChosenMetric("mice"), ChosenMetric("accuracy")
_NOTABLE_SHARE_OF_ERRORS = 0.2


def leading_level(levels: Sequence[Document]) -> Document:
    """Images if there are enough of them, and otherwise the first level."""
    finest = [level for level in levels if level["grain"] == levels[0]["grain"]]
    images = [level for level in finest if level["across"] == "image" and level["used"] >= 10]
    return (images or finest)[0]


def spread_metrics(document: Document) -> list[ChosenMetric]:
    """The metrics whose spread is shown. The first is the one that the verdict is about."""
    overall = document["maps"][0]["overall"]
    if "metrics" in document:
        return shown_metrics(document, ()) or [_MICE]
    usual = (ChosenMetric(name) for name in MAIN_OVERALL if name in overall)
    return list(distinct([given_metric(document) or _MICE, *usual]))


def spread_of(level: Document, metric: ChosenMetric) -> Document:
    return statistics_of(level, metric, "metrics", "per_class")


def has_share(level: Document, metric: ChosenMetric = _MICE) -> bool:
    return math.isfinite(spread_of(level, metric)["prevalence_share"])


def _share_elsewhere(levels: Sequence[Document], metric: ChosenMetric, name: str) -> str:
    shares = [
        f"{whole_percent(spread_of(level, metric)['prevalence_share'])} in {describe_level(level)}"
        for level in levels
        if has_share(level, metric)
    ]
    if not shares:
        return "That share depends on the size of the place. Count at smaller --extents to see how."
    return f"That share depends on the size of the place: for {name} it is {', '.join(shares)}."


def explain_runs(model: Document, document: Document) -> list[str]:
    """How a model's spread between runs compares with its spread between places."""
    if len(model["runs"]) == 1:
        return ["One run cannot show how far runs differ."]
    level = leading_level(model["levels"])
    choices = filter(None, [given_metric(document), _MICE, _ACCURACY])
    metric = next(each for each in choices if math.isfinite(value_of(model, each)))
    runs, in_a_unit, places = spread_of(level, metric).values()
    sentences = [
        f"Over {len(model['runs'])} runs, the {named(document, metric)} of {model['name']} is "
        f"{_text(metric, value_of(model, metric))} on average, with a standard deviation of "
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


def named_levels(levels: Sequence[Document]) -> list[Document]:
    """The zones and the groups, at the first grain. Whoever names them wants to hear of them."""
    return [
        own for own in levels if own["across"] in SUBSETS and own["grain"] == levels[0]["grain"]
    ]


def explain_steadiest(entries: Sequence[Document], document: Document) -> str:
    """Which of several maps varies least. They share their units, as those follow the reference."""
    metric = given_metric(document) or _MICE
    levels = {entry["name"]: leading_level(entry["levels"]) for entry in entries}
    deviations = ((spread_of(level, metric)["sd"], name) for name, level in levels.items())
    if len(ranked := sorted(own for own in deviations if math.isfinite(own[0]))) < 2:
        return "There are too few places to say which map is the steadiest."
    (least, steadiest), (most, other) = ranked[0], ranked[-1]
    return (
        f"Across {describe_level(levels[other])}, the standard deviation of "
        f"{named(document, metric)} is least for {steadiest} ({_text(metric, least)}) and most for "
        f"{other} ({_text(metric, most)}). That difference is not tested."
    )


def _judged_by(entry: Document, document: Document) -> ChosenMetric:
    """The user's metric, or MICE, or accuracy if too few places have a mix of classes."""
    has_mice = any(spread_of(level, _MICE)["used"] > 1 for level in entry["levels"])
    return given_metric(document) or (_MICE if has_mice else _ACCURACY)


def explain_spread(entry: Document, document: Document) -> list[str]:
    """What a reproducibility analysis of one map says."""
    metric = _judged_by(entry, document)
    name = named(document, metric)
    levels = [level for level in entry["levels"] if spread_of(level, metric)["used"] > 1]
    if not levels:
        return [f"There are too few places to say how steady {name} is."]
    finest = [level for level in levels if level["grain"] == levels[0]["grain"]]
    lead = leading_level(levels)
    own = spread_of(lead, metric)
    sentences = [
        f"Pooled {name} is {_text(metric, own['pooled'])}. Across {own['used']:,} "
        f"{describe_level(lead)} its median is {_text(metric, own['median'])}, and the middle half "
        f"lie from {_text(metric, own['q1'])} to {_text(metric, own['q3'])}."
    ]
    if metric == _MICE and own["pooled"] - own["median"] > 0.1:
        sentences.append(
            "The pooled value is well above the typical one, since it also rewards telling whole "
            "regions apart, and places of nearly one class count in it."
        )
    sentences += explain_places(entry, document)
    sentences += _explain_share(lead, finest, metric, name)
    if len(tiles := [level for level in finest if level["extent"]]) > 1:
        small, large = (_text(metric, spread_of(tiles[at], metric)["sd"]) for at in (0, -1))
        sentences.append(
            f"The standard deviation of {name} is {small} in tiles of {tiles[0]['extent']:,} "
            f"pixels, and {large} in tiles of {tiles[-1]['extent']:,}."
        )
    if (coarsest := entry["levels"][-1])["grain"] != lead["grain"]:
        pooled = _text(metric, spread_of(coarsest, metric)["pooled"])
        sentences.append(f"At grain {coarsest['grain']}, pooled {name} is {pooled}.")
    return sentences


def explain_places(entry: Document, document: Document) -> Iterator[str]:
    """Where one map does worst: among its tiles or images, its zones and its groups."""
    metric, lead = _judged_by(entry, document), leading_level(entry["levels"])
    for level in (lead, *(own for own in named_levels(entry["levels"]) if own is not lead)):
        if (own := spread_of(level, metric))["used"] < 2:
            continue
        kind, unseen = level["across"], level["left_out_errors"]
        if kind in SUBSETS:
            yield (
                f"Across {own['used']:,} {kind}s, {named(document, metric)} runs from "
                f"{_text(metric, own['min'])} to {_text(metric, own['max'])}, with a standard "
                f"deviation of {_text(metric, own['sd'])}."
            )
        if corrects_for_chance(metric.name) and unseen["share"] >= _NOTABLE_SHARE_OF_ERRORS:
            yield (
                f"{whole_percent(unseen['share'])} of all errors lie in {kind}s that the spread "
                "of MICE leaves out, as nearly one class or barely scored. Of those, "
                f"{unseen['unit']} has the most, with an accuracy of "
                f"{number(unseen['accuracy'], 3)}.{_confusion(unseen)}"
            )
        for worst in level["worst"][:1]:
            yield _explain_worst(worst, level, metric) + _confusion(worst)


def _explain_worst(worst: Document, level: Document, metric: ChosenMetric) -> str:
    kind, unit = level["across"], worst["unit"]
    if "value" in worst:
        return f"The worst {kind} is {unit}, at {_text(metric, worst['value'])}."
    name = "mice" if math.isfinite(worst["expected_mice"]) else "accuracy"
    return (
        f"The weakest {kind} for its mix of classes is {unit}, with {phrase(name)} "
        f"{number(worst[name], 3)} where that mix predicts {number(worst[f'expected_{name}'], 3)}."
    )


def _text(metric: ChosenMetric, value: float) -> str:
    return metric_text(metric.name, value, 3)


def _confusion(unit: Document) -> str:
    return f" Its largest error is {unit['largest_confusion']}." * bool(unit["largest_confusion"])


def _explain_share(
    lead: Document, levels: Sequence[Document], metric: ChosenMetric, name: str
) -> Iterator[str]:
    own = spread_of(lead, metric)
    if has_share(lead, metric):
        rivals = (each for each in map(ChosenMetric, lead["metrics"]) if each != metric)
        others = ", ".join(
            f"{whole_percent(spread_of(lead, each)['prevalence_share'])} for {phrase(each.name)}"
            for each in rivals
            if has_share(lead, each)
        )
        ends = {end: own[f"prevalence_share_{end}"] for end in ("low", "high")}
        share = rounded_percent(own["prevalence_share"], ends)
        yield (
            f"In mixed {describe_level(lead)}, class prevalence is associated with "
            f"{share.value} of the variance of {name} ({share.span()})"
            + (f", against {others}." if others else ".")
            + " The rest is the map's own unevenness, and noise."
        )
        yield _share_elsewhere([level for level in levels if level is not lead], metric, name)
    elif min(own["used"], lead["used"]) < FEWEST_UNITS:
        yield "There are too few places to say how much of the variation is prevalence."
