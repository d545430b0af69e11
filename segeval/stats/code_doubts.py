"""Doubts about what the codes mean, which the pooled counts are enough to raise."""

from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise

from segeval.doubts import Doubt, Reading
from segeval.model.binary_sums import WHITES
from segeval.stats.crosstab import IGNORED, Crosstab, Label
from segeval.stats.miscoding import miscoding_doubt
from segeval.stats.quantities import quantity_doubt
from segeval.text import listing

_VOIDS = (*WHITES, 2**32 - 1, -1, -100, -128, -999, -9999, -32_768)


def code_doubt(crosstab: Crosstab) -> Doubt | None:
    """The first doubt that matters. The others would mostly be the same evidence again."""
    checks = [ignored_foreground_doubt, miscoding_doubt]
    if not crosstab.is_binary:
        checks[1:1] = [quantity_doubt, _mixed_masks_doubt, void_doubt]
    doubts = filter(None, (check(crosstab) for check in checks))
    return next((doubt for doubt in doubts if doubt.is_open), None)


def binary_doubt(crosstab: Crosstab) -> Doubt | None:
    """One side marks its class by 1, and the other by white."""
    for side in (crosstab.reference, crosstab.predicted):
        other = crosstab.other(side)
        own, others = (crosstab.codes(each).keys() - {0} for each in (side, other))
        if len(own) == 1 and own < set(WHITES) and others == {1} and not side.is_recoded:
            evidence = f"{side.file} is coded 0/{min(own)}, and {other.file} 0/1."
            reading = _as_binary(crosstab, "both are read as masks of one class")
            return Doubt("binary codes", evidence, (reading,), crosstab.headline, is_certain=True)
    return None


def _mixed_masks_doubt(crosstab: Crosstab) -> Doubt | None:
    """Masks of one class, of which one side has both 1 and 255."""
    sides = crosstab.reference, crosstab.predicted
    codes = [crosstab.codes(side).keys() - {0} for side in sides]
    if codes[0] | codes[1] != {1, 255} or codes[0] == codes[1] or crosstab.legend.names:
        return None
    if {1, 255} not in codes:
        return replace(doubt, is_certain=False) if (doubt := binary_doubt(crosstab)) else None
    evidence = f"{sides[codes.index({1, 255})].file} has both 1 and 255, and the other side not."
    readings = as_void(crosstab, 255), _as_binary(crosstab, "both mark the one class")
    return Doubt("binary codes", evidence, readings, crosstab.headline)


def merged_codes_doubt(crosstab: Crosstab) -> Doubt | None:
    """Several codes that count as 1, though the user did not ask for `binary`."""
    for side in (crosstab.reference, crosstab.predicted):
        if len(codes := [code for code in crosstab.codes(side) if code]) < 2:
            continue
        evidence = f"The other side has one class, and {side.file} has the codes {listing(codes)}."
        readings = [
            crosstab.reading("they all mark that class", "--binary"),
            Reading("they are amounts", side.flag("threshold", "VALUE")),
            Reading("only some mark it", side.flag("recode", "RECODING")),
        ]
        if len(codes) == 2 and (voids := set(_VOIDS).intersection(codes)):
            readings[1:] = [as_void(crosstab, min(voids))]
        return Doubt("merged codes", evidence, tuple(readings), crosstab.headline)
    return None


def void_doubt(crosstab: Crosstab) -> Doubt | None:
    """A code in the reference that tools give to unlabelled pixels, far from the other codes."""
    if crosstab.legend.names:
        return None
    codes = crosstab.codes(crosstab.reference)
    for void in (code for code in possible_voids(codes) if code not in crosstab.stored_names):
        others = [code for code in codes if code != void]
        where_void = crosstab.under(crosstab.reference, void)
        predicted = crosstab.codes(crosstab.predicted).get(void, 0)
        shared, labelled = where_void.get(void, 0), sum(where_void.values())
        if not predicted:
            seen = f"{crosstab.predicted.file} never has it"
        elif void != -1 and shared >= 0.999 * max(predicted, labelled):  # -1 may be a loss
            seen = f"{crosstab.predicted.file} has it in just the same places"
        else:
            continue
        evidence = (
            f"{crosstab.reference.file} has the code {void} beside {listing(others)}, and {seen}."
        )
        return Doubt("void as a class", evidence, (as_void(crosstab, void),), crosstab.headline)
    return None


def possible_voids(codes: Collection[int]) -> list[int]:
    """The codes that tools give to unlabelled pixels, if they lie far from several others."""
    others = sorted(code for code in codes if code not in _VOIDS)
    if len(others) < 2:
        return []
    widest = max(later - earlier for earlier, later in pairwise(others))
    voids = filter(_VOIDS.__contains__, codes)
    return [void for void in voids if void < 0 <= others[0] or void - others[-1] > 2 * widest]


def ignored_foreground_doubt(crosstab: Crosstab) -> Doubt | None:
    """Ignoring white has left only the background of a mask."""
    whites = crosstab.legend.ignore.intersection(WHITES)
    hidden = crosstab.under(crosstab.reference, IGNORED)
    is_left = list(crosstab.codes(crosstab.reference)) == [0]
    if not (whites and hidden and is_left) or len(crosstab.legend.classes) > 2:
        return None
    predicted = crosstab.scored.amounts(crosstab.predicted)
    if predicted.keys() - {0, 1, IGNORED} or (
        crosstab.may_be_untrained and IGNORED not in predicted
    ):
        return None
    white = min(whites)
    changes: dict[Label, Label] = {IGNORED: 1}
    readings = (
        crosstab.with_labels(changes, changes).reading(f"{white} is the class", "no --ignore"),
        crosstab.reading("it marks unlabelled pixels", crosstab.reference.flag("nodata", white)),
    )
    evidence = f"Ignoring {white} leaves only the code 0 in {crosstab.reference.file}."
    return Doubt("ignored foreground", evidence, readings, crosstab.headline)


def _as_binary(crosstab: Crosstab, meaning: str) -> Reading:
    return replace(crosstab, is_binary=True).reading(meaning, "--binary", binary=True)


def as_void(crosstab: Crosstab, code: int) -> Reading:
    ignored = crosstab.with_labels({code: IGNORED}, {code: IGNORED})
    codes = ",".join(map(str, sorted({code, *crosstab.legend.ignore})))
    flags = f"--ignore={codes}" if codes.startswith("-") else f"--ignore {codes}"
    return ignored.reading(f"{code} marks unlabelled pixels", flags)
