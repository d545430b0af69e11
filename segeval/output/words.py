"""How metrics, numbers and units are written for people."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

from segeval.geo.crs import describe_position
from segeval.stats.jackknife import Method
from segeval.stats.registry import METRICS
from segeval.stats.scores import ChosenMetric, Score
from segeval.text import and_listing, percent, plural

if TYPE_CHECKING:
    from segeval.results import Classes, Result
    from segeval.stats.reproducibility import AtLevel, LevelSpread

ROUGH_MARK, TIE_MARK = "≈", "†"
ROUGH_MEANING = (
    f"{ROUGH_MARK} marks a rough score: too few images, blocks or sample points lie behind it to "
    "trust it as it is printed."
)
_TITLES = {
    "crs": "CRS",
    "area_ha": "area, ha",
    "mapped_area_ha": "mapped, ha",
    "mean_iou_over_images": "mean IoU over images",
    "mean_boundary_f1_over_images": "boundary F1 over images",
    "boundary_f1_over_images": "F1 over images",
}
_NOISE = 1e-14  # a value this near to 0 or 1 is that, but for rounding in sums
_MOST_EXTRA_PLACES = 4
_PLACES_BEFORE_A_BOUND = 4  # beside an interval, 0.998 says more than >0.99
_LEFT_OUT = {"empty": "with no scored pixel", "sparse": "with too few scored pixels"}


class ScoreStyle(NamedTuple):
    """How scores are written. With no `digits`, each table has as many as suit it."""

    percent: bool = False
    digits: int | None = None


_STYLE = ContextVar("style", default=ScoreStyle())  # noqa: B039  # it cannot be changed


@contextmanager
def written_as(style: ScoreStyle) -> Iterator[None]:
    """Apply to every score that is laid out meanwhile."""
    token = _STYLE.set(style)
    try:
        yield
    finally:
        _STYLE.reset(token)


def title(metric: str) -> str:
    """A name for a heading, such as 'Mean IoU'."""
    return capitalised(phrase(metric))


def phrase(metric: str) -> str:
    """A name for the middle of a sentence, such as 'mean IoU'."""
    if metric in METRICS:
        return METRICS[metric].title
    return _TITLES.get(metric, metric.replace("_", " "))


def phrase_in(result: Result, metric: str) -> str:
    """As `phrase`, but F1 goes by the name that people who score scans know."""
    is_dice = result.goes_by_dice and metric in ("f1", "mean_f1")
    return phrase(metric).replace("F1", "Dice") if is_dice else phrase(metric)


def named(result: Result, metric: ChosenMetric) -> str:
    """As `phrase`, with any class, such as 'IoU of Car'."""
    if metric.position is None:
        return phrase_in(result, metric.name)
    return f"{phrase_in(result, metric.name)} of {class_name(result.classes, metric.position)}"


def class_name(classes: Classes, position: int) -> str:
    """Such as 'Car', or 'class 3' if it has no name."""
    name = classes.names[position]
    return f"class {name}" if name == str(classes.codes[position]) else name


def titled(result: Result, metric: ChosenMetric) -> str:
    return with_unit(capitalised(named(result, metric)), metric.name, result.distance_unit)


def with_unit(header: str, metric: str, unit: str | None) -> str:
    """A table may be pasted alone, so a distance's header has its unit."""
    return f"{header} ({unit})" if unit and is_length(metric) else header


def capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def number(value: Any, places: int = 4, sign: str = "") -> str:
    """A metric, or a dash if it is undefined. Only 0 and 1 are shown as such. A count is whole."""
    places = 0 if isinstance(value, Integral) else places
    value = float(value)
    if not math.isfinite(value):
        return "-"
    if abs(value) >= 1000 or not places:
        return f"{value:{sign},.0f}"
    if 0.9 < value < 1 - _NOISE and round(value, places) == 1:
        return f">{1 - 10**-places:{sign}.{places}f}"
    return amount_text(value, places, sign)


def amount_text(value: float, places: int, sign: str = "") -> str:
    """Rounded to the nearest, but never to 0."""
    if abs(value) < _NOISE:
        return f"{0:.{places}f}"
    if abs(value) < 10**-places and round(value, places) == 0:
        return f"{'<' + sign if value > 0 else '>-'}{10**-places:.{places}f}"
    return f"{value:{sign},.{places}f}"


class Rounded(NamedTuple):
    """A value and the ends of its interval as text, all to the same places.

    There are no ends if there is no interval. One of no width may have the single end "± 0".
    """

    value: str
    ends: tuple[str, ...] = ()

    def span(self, between: str = " to ") -> str:
        return between.join(self.ends) or "-"

    def with_ends(self, between: str = " to ") -> str:
        return f"{self.value} ({self.span(between)})" if self.ends else self.value


def rounded(score: Score, places: int = 4, sign: str = "", *, may_add: bool = True) -> Rounded:
    """A number and its interval, to these places, or to more if the ends need them."""
    if isinstance(score.value, Integral) or abs(score.value) >= 1000:
        places = 0
    ends, places = _rounded_ends(score, places, sign, _MOST_EXTRA_PLACES if may_add else 0)
    return Rounded(number(score.value, places, sign), ends)


def rounded_score(metric: str, score: Score, places: int = 4, sign: str = "") -> Rounded:
    """As `rounded`, but in the user's style. A percentage has no sign, as its table says so."""
    digits = _STYLE.get().digits
    if is_in_percent(metric):
        places = 2 + (1 if digits is None else digits)
        return _times_100(rounded(score, places, sign, may_add=digits is None))
    if digits is None or is_count(metric):
        return rounded(score, places, sign)
    return rounded(score, digits, sign, may_add=False)


def is_in_percent(metric: str) -> bool:
    known = METRICS.get(metric.removesuffix("_over_images"))
    return _STYLE.get().percent and (known is None or known.unit == "share")


def rounded_area(area: Score, total: float, sign: str = "") -> Rounded:
    """An area and its interval, to at least as many places as their whole deserves."""
    if math.isnan(area.value):
        return Rounded("-")
    least = 4 if total < 100 else 1 if total < 10_000 else 0
    ends, places = _rounded_ends(area, least, sign, _MOST_EXTRA_PLACES)
    return Rounded(amount_text(area.value, places, sign), ends)


def rounded_percent(share: Score) -> Rounded:
    """A share and its interval in whole percent, or to more places if they need them."""
    return _times_100(rounded(share, 2), "%")


def _times_100(shares: Rounded, unit: str = "") -> Rounded:
    """Only the point moves, so that nothing is rounded twice."""

    def moved(text: str) -> str:
        return re.sub(
            r"\d[\d.,]*", lambda found: f"{Decimal(found[0].replace(',', '')):,%}"[:-1] + unit, text
        )

    return Rounded(moved(shares.value), tuple(map(moved, shares.ends)))


def whole_percent(share: float) -> str:
    return rounded_percent(Score(share)).value


def _rounded_ends(
    score: Score, least: int, sign: str, most_extra: int
) -> tuple[tuple[str, ...], int]:
    """The ends, and the fewest places at which they differ and still hold the value."""
    value, low, high = float(score.value), float(score.low), float(score.high)
    if math.isnan(low):
        return (), least

    def texts(places: int, *ends: float) -> tuple[str, ...]:
        # The sign of a difference's end is its verdict, so rounding must not hide it.
        return tuple(
            amount_text(end, places, sign) if sign else f"{end:z,.{places}f}" for end in ends
        )

    def hold_value(places: int) -> bool:
        return round(low, places) - _NOISE <= value <= round(high, places) + _NOISE

    if math.isclose(low, high, rel_tol=1e-12, abs_tol=_NOISE):
        return texts(least, low, high) if hold_value(least) else ("± 0",), least
    tried = range(least, least + most_extra + 1)
    for places in tried:
        is_bound = number(value, places).startswith(("<", ">")) and places < _PLACES_BEFORE_A_BOUND
        is_bound &= most_extra > 0
        if round(low, places) < round(high, places) and hold_value(places) and not is_bound:
            return texts(places, low, high), places
    # The value lies on an end, or the interval is far narrower than its last place.
    scale = 10**least
    return texts(least, math.floor(low * scale) / scale, math.ceil(high * scale) / scale), least


def is_count(metric: str) -> bool:
    return metric in METRICS and METRICS[metric].unit == "count"


def is_length(metric: str) -> bool:
    return metric in METRICS and METRICS[metric].unit == "length"


def metric_text(metric: str, value: Any, places: int = 4, sign: str = "") -> str:
    """For a table. Objects are counted whole, and a mean or a median of them to one place."""
    if is_count(metric):
        places = 0 if float(value).is_integer() else 1
    return rounded_score(metric, Score(value), places, sign).value


def in_a_sentence(metric: str, value: Any, places: int = 4, sign: str = "") -> str:
    """As `metric_text`, with any percent sign. A difference, which has a sign, is in points."""
    text = metric_text(metric, value, places, sign)
    if text.startswith(">-"):
        return "just under 0"
    text = text.replace("<", "under ").replace(">", "over ")
    return text + (" points" if sign else "%") * (is_in_percent(metric) and text != "-")


def share_in_a_sentence(share: float) -> str:
    """Always a percentage, to the user's digits if those are of percentages."""
    return in_a_sentence("accuracy", share) if _STYLE.get().percent else percent(share)


def score_in_a_sentence(metric: str, score: Score, method: Method) -> str:
    """Such as '0.834 (95% interval 0.812 to 0.853)'."""
    shown, unit = rounded_score(metric, score, 3), "%" if is_in_percent(metric) else ""
    interval = f" ({interval_title(method)} {shown.span()}{unit})" if shown.ends else ""
    return f"{shown.value}{unit}{interval}"


def p_value(p: float) -> str:
    return "-" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def p_in_a_sentence(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def with_position(name: str, latitude: float, longitude: float) -> str:
    """A place's name, and where it lies if that is known."""
    return f"{name} ({at})" if (at := describe_position(latitude, longitude)) else name


def describe_level(level: AtLevel) -> str:
    return describe_units(level.across, level.extent, level.grain)


def describe_units(across: str, extent: int | None, grain: int) -> str:
    """'tiles of 256 pixels', 'images at grain 2'."""
    kind = f"tiles of {extent:,} pixels" if extent else f"{across}s"
    return kind if grain == 1 else f"{kind} at grain {grain}"


def describe_left_out(level: LevelSpread) -> str:
    words = _LEFT_OUT | {"pure": f"with nearly one class only (--min-gini {level.min_gini:.3g})"}
    reasons = [f"{n:,} {words[reason]}" for reason, n in level.left_out.items() if n]
    used = f"MICE uses {level.used:,} of {plural(level.units, level.across)}"
    return f"{used}. It leaves out {and_listing(reasons)}." if reasons else f"{used}."


def interval_title(method: Method) -> str:
    return f"{method.confidence * 100:g}% interval"


def area_text(value: float, total: float, sign: str = "") -> str:
    """An area, to as many places as its whole deserves."""
    return rounded_area(Score(value), total, sign).value
