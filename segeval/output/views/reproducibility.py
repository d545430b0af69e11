"""The result of `segeval reproducibility`: its tables, and what they say in plain sentences."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from segeval.model.layout import SUBSETS
from segeval.output.blocks import Block, Folded, Heading, Row, folded, prose, table
from segeval.output.views.leaderboard import MOST_SHOWN_IN_FULL, WHERE_THE_DETAILS_ARE
from segeval.output.views.parts import (
    class_cells,
    describe_widths_of,
    on_two_lines,
    score_cell,
    value_cell,
)
from segeval.output.views.units import position_cells
from segeval.output.words import (
    capitalised,
    describe_left_out,
    describe_level,
    in_a_sentence,
    metric_text,
    named,
    phrase,
    rounded_percent,
    rounded_score,
    title,
    titled,
    whole_percent,
    with_position,
)
from segeval.results import Entry, Result
from segeval.stats.registry import metric_names
from segeval.stats.reproducibility import AtLevel, LevelDeviations, LevelSpread, WorstUnit
from segeval.stats.reproducibility.levels import Spread, corrects_for_chance
from segeval.stats.reproducibility.variance import FEWEST_UNITS
from segeval.stats.scores import MAIN_OVERALL, ChosenMetric
from segeval.text import and_listing, distinct, plural

_COLUMNS = ("Pooled", "Min", "Q1", "Median", "Q3", "SD")
_DEVIATIONS = ("SD between\nruns", "SD between runs,\nin one unit", "SD between\nplaces")
Level = TypeVar("Level", bound=AtLevel)
_MICE, _ACCURACY = ChosenMetric("mice"), ChosenMetric("accuracy")
_NOTABLE_SHARE_OF_ERRORS = 0.2


def layout(result: Result) -> Iterator[Block]:
    in_models = {run for model in result.models for run in model.runs if len(model.runs) > 1}
    entries = [entry for entry in result.entries if entry.name not in in_models]
    yield from side_by_side(entries, result)
    for entry in entries:
        verdict, more = explain_steadiness(entry, result), explain_prevalence(entry, result)
        yield Heading(f"{entry.name}, from place to place", [" ".join(verdict)])
        if len(entries) == 1:
            yield from map(prose, [" ".join(more)] if more else [])
            yield from spread_tables(entry, result, fold=True)
        elif len(entries) <= MOST_SHOWN_IN_FULL:
            own = [prose(" ".join(more)), *spread_tables(entry, result, fold=bool(result.metrics))]
            yield from own if result.metrics else folded("Each map's own tables", own)
    for model in result.models:
        heading = f"{model.name}, from run to run"
        yield Heading(heading, [" ".join(explain_runs(model, result))])
        yield from deviation_tables(model, result)
    pooled = ["The column Pooled has means over all images."] if result.average == "images" else []
    many = [WHERE_THE_DETAILS_ARE] if len(entries) > MOST_SHOWN_IN_FULL else []
    if remarks := [*describe_widths_of(result), *pooled, *many]:
        yield prose(*remarks)


def side_by_side(entries: Sequence[Entry], result: Result) -> Iterator[Block]:
    """The leading metric's spread for each of several maps, or nothing for one."""
    if len(entries) < 2:
        return
    metric = spread_metrics(result)[0]
    yield Heading(f"{len(entries):,} maps, side by side", [explain_steadiest(entries, result)])
    for levels in zip(*map(main_levels, entries), strict=True):
        header = f"{titled(result, metric)} across\n{describe_level(levels[0])}"
        yield table(
            (
                {header: entry.name, **_cells(metric.name, level.scores[metric])}
                for entry, level in zip(entries, levels, strict=True)
            ),
            caption=f"{titled(result, metric)} of each map across {describe_level(levels[0])}.",
        )


def spread_tables(entry: Entry, result: Result, *, fold: bool = False) -> Iterator[Block]:
    """Every metric at the main levels, and the leading one at the others."""

    def second(summary: str, blocks: Iterable[Block]) -> Iterable[Block]:
        return folded(summary, blocks, if_room=True) if fold else blocks

    first, *subsets = levels = main_levels(entry)
    yield from _level(entry, first, result)
    yield from second("The worst places", _worst(first, result))
    for level in subsets:
        yield from second(
            f"The {level.across}s", [*_level(entry, level, result), *_worst(level, result)]
        )
    if len(levels) < len(entry.spreads):
        yield from second("Other extents and grains", [_lead_across_levels(entry, result)])
    shares = _shares_by_extent(entry, result)
    yield from folded("Other extents and grains", shares) if fold else shares
    by_class = _classes(first, result)
    yield from by_class if fold and result.metrics else folded("Each class's spread", by_class)


def other_levels(entry: Entry, result: Result) -> Iterator[Block]:
    main = [level.place for level in main_levels(entry)]
    rest = (level for level in entry.spreads if level.place not in main)
    if blocks := [block for level in rest for block in _level(entry, level, result)]:
        yield Folded("Each metric at the other extents and grains", blocks)


def deviation_tables(model: Entry, result: Result) -> Iterator[Block]:
    """The spread between runs beside the spread between places, at each level."""

    def row(metric: ChosenMetric, level: LevelDeviations) -> Row:
        mean = score_cell(metric.name, model.scores[metric], result.method)
        cells = (value_cell(metric.name, own) for own in level.scores[metric])
        deviations = zip(_DEVIATIONS, cells, strict=True)
        return {"": titled(result, metric), "Mean": mean, **dict(deviations)}

    def at(level: LevelDeviations) -> Iterator[Block]:
        runs = plural(len(model.runs), "run")
        about = f"{model.name}: {runs}, across {level.used:,} {describe_level(level)}"
        rows = (row(m, level) for m in spread_metrics(result) if m.name in level.scores)
        yield from (Heading(about), table(rows, caption=f"{about}."))

    lead = leading_level(model.deviations)
    yield from at(lead)
    if others := [block for level in model.deviations if level is not lead for block in at(level)]:
        yield Folded("Other extents and grains", others)


def _shares_by_extent(entry: Entry, result: Result) -> Iterator[Block]:
    """The share changes so much with the tile that one of them alone would mislead."""
    grain = entry.spreads[0].grain
    metrics = [m for m in spread_metrics(result) if metric_names([m.name])]

    def row(level: LevelSpread) -> Row:
        shares = {titled(result, m): level.scores[m].prevalence_share for m in metrics}
        cells = {
            on_two_lines(name): metric_text("share", share, 2) for name, share in shares.items()
        }
        return {"Across": describe_level(level), **cells}

    levels = [level for level in entry.spreads if level.grain == grain and has_share(level)]
    if len(levels) > 1:
        yield Heading("The prevalence share at each extent")
        yield table(map(row, levels), caption="The prevalence share at each extent.")


def _lead_across_levels(entry: Entry, result: Result) -> Block:
    """Every kind of unit at the first grain, and the first kind at every grain."""
    first, metric = entry.spreads[0], spread_metrics(result)[0]
    header = f"{titled(result, metric)} across"
    rows = (
        {header: describe_level(level), "Used": f"{level.scores[metric].used:,}"}
        | _cells(metric.name, level.scores[metric], ("Pooled", "Min", "Median", "SD"))
        for level in entry.spreads
        if level.grain == first.grain
        or (level.across, level.extent) == (first.across, first.extent)
    )
    return table(
        rows, caption=f"{titled(result, metric)} of {entry.name} at each extent and grain."
    )


def _level(entry: Entry, level: LevelSpread, result: Result) -> Iterator[Block]:
    titles: dict[int, list[str]] = {}
    for metric in spread_metrics(result):
        titles.setdefault(level.scores[metric].used, []).append(named(result, metric))
    titles.pop(level.used, None)
    used = [
        f"{capitalised(and_listing(own))} use{'s' * (len(own) == 1)} {n:,}."
        for n, own in titles.items()
    ]
    left_out = [] if result.is_multilabel else [describe_left_out(level)]
    about = f"{entry.name} across {describe_level(level)}"
    yield Heading(about, [" ".join(said)] if (said := [*left_out, *used]) else [])
    rows = (
        {"": titled(result, m), **_cells(m.name, level.scores[m])} for m in spread_metrics(result)
    )
    yield table(rows, caption=f"The spread of the scores of {about}.")


def _cells(metric: str, spread: Spread, headers: Sequence[str] = _COLUMNS) -> dict[str, str]:
    cells = {header: metric_text(metric, getattr(spread, header.lower()), 3) for header in headers}
    return cells | {"Prevalence\nshare": rounded_score("share", spread.share, 2).with_ends("-")}


def _classes(level: LevelSpread, result: Result) -> Iterator[Block]:
    usual = ("f1", "hd95") if result.goes_by_dice else ("recall_ice", "precision_ice")
    for metric in result.shown_class_metrics((*usual, "auprc")):
        labels = enumerate(class_cells(result.classes))
        spreads = ((label, level.scores[ChosenMetric(metric, k)]) for k, label in labels)
        rows: list[Row] = [
            {"Class": label, "Used": str(spread.used), **_cells(metric, spread)}
            for label, spread in spreads
            if not math.isnan(spread.pooled)
        ]
        if rows:
            about = f"{title(metric)} by class, across {describe_level(level)}"
            yield from (Heading(about), table(rows, caption=f"{about}."))


def _worst(level: LevelSpread, result: Result) -> Iterator[Block]:
    if not level.worst:
        return
    metric = result.given_metric
    have_mice = not any(math.isnan(unit.expected_mice) for unit in level.worst)

    def scores(unit: WorstUnit) -> dict[str, float | None]:
        if metric:
            return {titled(result, metric): unit.value}
        if have_mice:
            return {"MICE": unit.mice, "Expected": unit.expected_mice}
        return {"Accuracy": unit.accuracy, "Expected": unit.expected_accuracy}

    measure = f"by {named(result, metric)}" if metric else "for their mix of classes"
    heading = f"The worst {level.across}s {measure}"
    yield Heading(heading)
    rows = [
        {level.across.capitalize(): unit.unit}
        | _centre(unit, level)
        | {
            header: metric_text(metric.name if metric else "mice", value, 3)
            for header, value in scores(unit).items()
        }
        | ({} if result.is_multilabel else {"Largest error": unit.largest_confusion})
        for unit in level.worst
    ]
    words = (0,) if result.is_multilabel else (0, len(rows[0]) - 1)
    yield table(rows, words=words, caption=f"{heading}.")


def _centre(unit: WorstUnit, level: LevelSpread) -> dict[str, str]:
    if all(math.isfinite(own.lat) for own in level.worst):
        return position_cells(unit.lat, unit.lon)
    return {"x": f"{unit.x:.9g}", "y": f"{unit.y:.9g}"} if level.extent else {}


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


def spread_metrics(result: Result) -> list[ChosenMetric]:
    """The metrics whose spread is shown. The first is the one that the verdict is about."""
    if result.metrics is not None:
        return result.shown_metrics(()) or [_MICE]
    usual = map(ChosenMetric, result.suited(MAIN_OVERALL))
    return list(distinct([result.given_metric or _MICE, *usual]))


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


def explain_spread(entry: Entry, result: Result) -> list[str]:
    """What a reproducibility analysis of one map says."""
    return [*explain_steadiness(entry, result), *explain_prevalence(entry, result)]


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
