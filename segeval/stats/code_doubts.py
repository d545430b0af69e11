"""Doubts about what the codes mean, which the pooled counts are enough to raise."""

from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise

from segeval.doubts import Doubt, Reading
from segeval.model.legend import WHITES
from segeval.stats.crosstab import IGNORED, NODATA, Crosstab, Side
from segeval.stats.miscoding import miscoding_doubt
from segeval.stats.quantities import quantity_doubt
from segeval.text import listing

_VOIDS = (*WHITES, 2**32 - 1, -1, -100, -128, -999, -9999, -32_768)


def code_doubt(crosstab: Crosstab) -> Doubt | None:
    """The first doubt that matters. The others would mostly be the same evidence again."""
    checks = [_ignored_foreground_doubt, _ignored_prediction_doubt]
    if crosstab.is_binary:
        checks += [_no_background_doubt, _binary_miscoding_doubt]
    else:
        checks += [quantity_doubt, _mixed_masks_doubt, void_doubt, miscoding_doubt]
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


def _no_background_doubt(crosstab: Crosstab) -> Doubt | None:
    """Masks of 1 and 2, which `binary` would make all 1."""
    sides = crosstab.reference, crosstab.predicted
    if not (from_one := [side for side in sides if _is_one_and_two(crosstab, side)]):
        return None
    readings = []
    for background in (1, 2):
        recoded, changes = crosstab, {background: 0, 3 - background: 1}
        for side in from_one:
            recoded = recoded.with_labels_of(side, changes)
        recoding = ",".join(f"{old}={new}" for old, new in changes.items())
        flags = " ".join(side.flag("recode", recoding) for side in from_one)
        readings.append(recoded.reading(f"{background} is the background", flags))
    evidence = f"{from_one[0].file} is coded 1/2, and a binary reading would make all of it 1."
    return Doubt("no background", evidence, tuple(readings), crosstab.headline)


def _is_one_and_two(crosstab: Crosstab, side: Side) -> bool:
    return list(crosstab.codes(side)) == [1, 2] and not side.is_recoded


def _binary_miscoding_doubt(crosstab: Crosstab) -> Doubt | None:
    """A recoding to the codes of a reference that has no 0 would only make the map all 1 too."""
    return miscoding_doubt(crosstab) if 0 in crosstab.codes(crosstab.reference) else None


def _mixed_masks_doubt(crosstab: Crosstab) -> Doubt | None:
    """Masks of one class, of which one side has both 1 and 255."""
    sides = crosstab.reference, crosstab.predicted
    codes = [crosstab.codes(side).keys() - {0} for side in sides]
    if codes[0] | codes[1] != {1, 255} or codes[0] == codes[1] or crosstab.legend.names:
        return None
    if {1, 255} not in codes:
        doubt = binary_doubt(crosstab)
        return replace(doubt, is_certain=False) if doubt else None
    side = sides[codes.index({1, 255})]
    evidence = f"{side.file} has both 1 and 255, and the other side not."
    readings = _as_void_of(crosstab, side, 255), _as_binary(crosstab, "both mark the one class")
    return Doubt("binary codes", evidence, readings, crosstab.headline)


def merged_codes_doubt(crosstab: Crosstab) -> Doubt | None:
    """Several codes that count as 1, though the user did not ask for `binary`."""
    for side in (crosstab.reference, crosstab.predicted):
        codes = [code for code in crosstab.codes(side) if code]
        if len(codes) < 2 or _is_one_and_two(crosstab, side):
            continue
        evidence = f"The other side has one class, and {side.file} has the codes {listing(codes)}."
        readings = [
            crosstab.reading("they all mark that class", "--binary"),
            Reading("they are amounts", side.flag("threshold", "VALUE")),
            Reading("only some mark it", side.flag("recode", "RECODING")),
        ]
        if len(codes) == 2 and (voids := set(_VOIDS).intersection(codes)):
            readings[1:] = [_as_void_of(crosstab, side, min(voids))]
        return Doubt("merged codes", evidence, tuple(readings), crosstab.headline)
    return None


def void_doubt(crosstab: Crosstab) -> Doubt | None:
    """A code in the reference that tools give to unlabelled pixels, far from the other codes."""
    if crosstab.legend.names:
        return None
    sides = [crosstab.reference]
    if crosstab.is_of_dates:
        sides.append(crosstab.predicted)
    for side in sides:
        codes, other = crosstab.codes(side), crosstab.other(side)
        for void in (code for code in possible_voids(codes) if code not in crosstab.stored_names):
            where_void, theirs = crosstab.under(side, void), crosstab.codes(other).get(void, 0)
            coincides = where_void.get(void, 0) >= 0.999 * max(theirs, sum(where_void.values()))
            if not theirs:
                seen = f"{other.file} never has it"
            elif coincides and void != -1:  # -1 may be a loss
                seen = f"{other.file} has it in just the same places"
            else:
                continue
            others = listing(code for code in codes if code != void)
            evidence = f"{side.file} has the code {void} beside {others}, and {seen}."
            return Doubt("void as a class", evidence, (as_void(crosstab, void),), crosstab.headline)
    return None


def possible_voids(codes: Collection[int]) -> list[int]:
    """The codes that tools give to unlabelled pixels, if they lie far from several others."""
    others = sorted(code for code in codes if code not in _VOIDS)
    if len(others) < 2:
        return []
    widest = max(later - earlier for earlier, later in pairwise(others))
    voids = [code for code in codes if code in _VOIDS]
    return [void for void in voids if void < 0 <= others[0] or void - others[-1] > 2 * widest]


def _ignored_foreground_doubt(crosstab: Crosstab) -> Doubt | None:
    """Ignoring white has left only the background of a mask."""
    whites = crosstab.legend.ignore.intersection(WHITES)
    hidden = crosstab.under(crosstab.reference, IGNORED)
    is_left = list(crosstab.codes(crosstab.reference)) == [0]
    if not (whites and hidden and is_left) or len(crosstab.legend.classes) > 2:
        return None
    predicted = crosstab.scored.amounts(crosstab.predicted)
    # A few batches may well hold nothing but background and void.
    signs = {IGNORED} if crosstab.may_lack_classes else {IGNORED, 1}
    if predicted.keys() - {0, 1, IGNORED} or (
        crosstab.may_be_untrained and signs.isdisjoint(predicted)
    ):
        return None
    white = min(whites)
    restored = crosstab.with_labels({IGNORED: 1}, {IGNORED: 1})
    as_class = restored.reading(f"{white} is the class", "no --ignore")
    readings = (
        # Counts of arrays do not know what was predicted where the reference is ignored.
        replace(as_class, headline={}) if crosstab.may_be_untrained else as_class,
        crosstab.reading("it marks unlabelled pixels", crosstab.reference.flag("nodata", white)),
    )
    evidence = f"Ignoring {white} leaves only the code 0 in {crosstab.reference.file}."
    return Doubt("ignored foreground", evidence, readings, crosstab.headline)


def _ignored_prediction_doubt(crosstab: Crosstab) -> Doubt | None:
    """Ignoring the reference's void has also erased the class of a map of 0 and white."""
    whites, side = crosstab.legend.ignore.intersection(WHITES), crosstab.predicted
    codes = list(crosstab.codes(crosstab.reference)), list(crosstab.codes(side))
    if not whites or side.is_recoded or codes != ([0, 1], [0]):
        return None
    if not crosstab.scored.under(side, IGNORED):
        return None
    white = min(whites)
    as_class = crosstab.with_labels({}, {IGNORED: 1})
    reading = as_class.reading(f"{white} is its class", side.flag("recode", f"{white}=1"))
    evidence = f"Ignoring {white} leaves only the code 0 in {side.file}."
    return Doubt("ignored foreground", evidence, (reading,), crosstab.headline)


def _as_binary(crosstab: Crosstab, meaning: str) -> Reading:
    return replace(crosstab, is_binary=True).reading(meaning, "--binary", binary=True)


def _as_void_of(crosstab: Crosstab, side: Side, code: int) -> Reading:
    """Ignoring the code would also erase the other side's class, if that has the same one."""
    if code not in crosstab.codes(crosstab.other(side)):
        return as_void(crosstab, code)
    meaning = f"it marks unlabelled pixels in {side.file} alone"
    return crosstab.with_labels_of(side, {code: NODATA}).reading(meaning, side.flag("nodata", code))


def as_void(crosstab: Crosstab, code: int) -> Reading:
    ignored = crosstab.with_labels({code: IGNORED}, {code: IGNORED})
    codes = ",".join(map(str, sorted({code, *crosstab.legend.ignore})))
    flags = f"--ignore={codes}" if codes.startswith("-") else f"--ignore {codes}"
    return ignored.reading(f"{code} marks unlabelled pixels", flags)
