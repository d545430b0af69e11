"""Spotting, from the matrix alone, values that measure an amount and are not classes."""

from collections.abc import Mapping

import numpy as np

from segeval.doubts import Doubt, Reading
from segeval.stats.crosstab import Crosstab, Label, Side

_FEWEST_LEVELS = 32


def quantity_doubt(crosstab: Crosstab) -> Doubt | None:
    """A score map, a percentage, or a mask whose edges were blurred."""
    if crosstab.legend.names:
        return None
    for side in (crosstab.predicted, crosstab.reference):
        own, others = crosstab.codes(side), crosstab.codes(crosstab.other(side))
        if crosstab.is_binary and max(own, default=0) > 255:
            continue  # these are colours or ids, of which only 0 matters
        if _is_blurred_mask(own) and (len(others) <= 2 or _is_blurred_mask(others)):
            looks = "scores, or like a mask that JPEG or smooth resizing has blurred"
        elif len(own) >= _FEWEST_LEVELS and _is_amount(crosstab, side):
            looks = "amounts, such as scores or percentages, and not like classes"
        else:
            continue
        evidence = (
            f"{side.file} has {len(own):,} values from {min(own)} to {max(own)}, which look like "
            f"{looks}. A model's scores go to segeval curves."
        )
        return Doubt("not a class map", evidence, as_amounts(crosstab, side), crosstab.headline)
    return None


def as_amounts(crosstab: Crosstab, side: Side) -> tuple[Reading, ...]:
    """The ways to make classes of a side's amounts."""
    own, other = crosstab.codes(side), crosstab.other(side)
    others, low, high = crosstab.codes(other), min(own), max(own)
    if high > 65_535:  # these are colours, and a threshold applies to their bands
        return (Reading("the bright pixels are the class", side.flag("threshold", 128)),)
    cut = 128 if 100 < high < 256 else 50 if 50 < high <= 100 else (low + high + 1) // 2
    flags, meaning = side.flag("threshold", cut), f"the class starts at {cut}"
    if len(others) <= 2:
        cuts: dict[Label, Label] = {value: int(value >= cut) for value in own}
        ones: dict[Label, Label] = {code: 1 for code in others if code}
        by_threshold = crosstab.with_labels_of(side, cuts).with_labels_of(other, ones)
        threshold = by_threshold.reading(meaning, flags)
    else:
        both = f"{flags} {other.flag('threshold', cut)}"
        threshold = Reading(meaning, both if len(others) > len(own) / 4 else flags)
    if _is_blurred_mask(own):
        return (threshold,)
    ranges = side.flag("recode", f"{max(low, 0)}-{cut - 1}=0,{cut}-{high}=1")
    return threshold, Reading("ranges of values are classes", f"a recoding such as {ranges}")


def _is_blurred_mask(amounts: Mapping[int, float]) -> bool:
    """Whether nearly all pixels are almost black or almost white, in several shades of each."""
    if not amounts or min(amounts) < 0 or not 240 < max(amounts) <= 255:
        return False
    dark, light = ([n for v, n in amounts.items() if abs(v - end) < 96] for end in (0, 255))
    at_ends = sum(n for value, n in amounts.items() if not 16 < value < 240)
    return len(dark) > 2 and len(light) > 2 and at_ends > 0.9 * sum(amounts.values())


def _is_amount(crosstab: Crosstab, side: Side) -> bool:
    """Whether values that are close mean nearly the same. The codes of classes have no order."""
    own, others = (list(crosstab.codes(each)) for each in (side, crosstab.other(side)))
    fills_a_scale = (own[-1] == 100 or own[-1] >= 250) and len(own) > 0.6 * (own[-1] - own[0])
    if fills_a_scale and 1 < len(others) <= len(own) / 8 and not crosstab.may_be_untrained:
        return True
    is_reference = side is crosstab.reference
    cells = crosstab.matrix(own, others) if is_reference else crosstab.matrix(others, own).T
    if len(others) >= _FEWEST_LEVELS / 2:
        ours, theirs = np.array(own, float), np.array(others, float)
        distances, total = np.abs(ours[:, None] - theirs), cells.sum()
        by_chance = cells.sum(axis=1) @ distances @ cells.sum(axis=0) / total**2
        wrong = cells * (distances > 0)
        # A shift of the codes also has near misses, but then each code has one partner.
        is_spread = np.median(cells.max(axis=1) / np.maximum(cells.sum(axis=1), 1)) < 0.4
        return bool(is_spread and (wrong * distances).sum() < wrong.sum() * by_chance / 2)
    if not cells.any(axis=1).all() or len(others) < 2:
        return False
    ranks = cells @ np.arange(len(others)) / cells.sum(axis=1)
    centred = ranks - ranks.mean()
    least = max(0.6, 4.5 / len(own) ** 0.5)  # of the correlation between a value and the next
    return bool(centred[1:] @ centred[:-1] > least * (centred @ centred) > 0)
