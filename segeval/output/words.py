"""How metrics, numbers and units are written for people."""

import math
from numbers import Integral
from typing import Any

from segeval.output.documents import Document
from segeval.stats.registry import METRICS

THIN_MARK, TIE_MARK = "≈", "†"
THIN_MEANING = (
    f"{THIN_MARK} marks a thin score, whose interval is only rough. Nearly all its hits, or nearly "
    "all its errors, come from fewer than five images, blocks or sample points. A mean is thin if "
    "one of its classes is."
)
_TITLES = {
    "crs": "CRS",
    "area_ha": "area, ha",
    "mapped_area_ha": "mapped, ha",
    "mean_iou_over_images": "mean IoU over images",
    "mean_boundary_f1_over_images": "boundary F1 over images",
    "boundary_f1_over_images": "F1 over images",
}
_LEFT_OUT = {"empty": "with no scored pixel", "sparse": "with too few scored"}


def title(metric: str) -> str:
    """A name for a heading, such as 'Mean IoU'."""
    text = phrase(metric)
    return text[0].upper() + text[1:]


def phrase(metric: str) -> str:
    """A name for the middle of a sentence, such as 'mean IoU'."""
    if metric in METRICS:
        return METRICS[metric].title
    return _TITLES.get(metric, metric.replace("_", " "))


def number(value: Any, places: int = 4, sign: str = "") -> str:
    """A metric, or a dash if it is undefined. Only 0 and 1 are shown as such. A count is whole."""
    places, value = 0 if isinstance(value, Integral) else places, float(value)
    if not math.isfinite(value):
        return "-"
    if abs(value) >= 1000 or not places:
        return f"{value:{sign},.0f}"
    if abs(value) < 1e-14:
        return f"{0:.{places}f}"
    if round(value, places) == 0:
        return f"{'<' + sign if value > 0 else '>-'}{10**-places:.{places}f}"
    return f"{min(value, 1 - 10**-places) if value < 1 - 1e-14 else value:{sign}.{places}f}"


def is_count(metric: str) -> bool:
    return metric in METRICS and METRICS[metric].bounds[1] > 1


def metric_text(metric: str, value: Any, places: int = 4) -> str:
    """As `number`, but objects are counted whole, and a mean or a median of them to one place."""
    return number(value, int(not float(value).is_integer()) if is_count(metric) else places)


def span(statistics: Document, places: int = 4, sign: str = "") -> str:
    if not math.isfinite(statistics["low"]):
        return "-"
    return " to ".join(number(statistics[end], places, sign) for end in ("low", "high"))


def p_value(p: float) -> str:
    return "-" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def describe_level(level: Document) -> str:
    """'tiles of 256 pixels', 'images at grain 2'."""
    kind = f"tiles of {level['extent']:,} pixels" if level["extent"] else f"{level['across']}s"
    return kind if level["grain"] == 1 else f"{kind} at grain {level['grain']}"


def describe_place(unit: Document) -> str:
    """A zone, a group, an image or a tile, as in 'row 3, col 4'."""
    names = [str(unit[key]) for key in ("zone", "group", "image") if key in unit]
    return ", ".join([*names, *(f"{key} {unit[key]}" for key in ("row", "col") if key in unit)])


def describe_left_out(level: Document) -> str:
    words = _LEFT_OUT | {"pure": f"nearly one class (--min-gini {level['min_gini']:.3g})"}
    reasons = [f"{n:,} {words[reason]}" for reason, n in level["left_out"].items() if n]
    used = f"{level['used']:,} of {level['units']:,} used"
    return f"{used}; left out: {', '.join(reasons)}" if reasons else used


def interval_title(facts: Document) -> str:
    return f"{facts['confidence'] * 100:g}% interval"


def area_text(value: float, total: float, sign: str = "") -> str:
    """An area, to as many places as its whole deserves."""
    if total < 100 or math.isnan(value):
        return number(value, sign=sign)
    return f"{value:{sign if value else ''},.{1 if total < 10_000 else 0}f}"
