"""Doubts about what the codes mean, which the pooled counts are enough to raise."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from segeval.arrays import Floats
from segeval.doubts import Doubt, Reading
from segeval.model.legend import WHITES
from segeval.stats.crosstab import IGNORED, NODATA, Crosstab, Label, Side
from segeval.stats.formulas import Formulas, Tally
from segeval.text import listing

_VOIDS = (*WHITES, 2**32 - 1, -1, -100, -128, -999, -9999, -32_768)
_FEWEST_LEVELS = 32
# Road, sidewalk, building, vegetation, sky and car, as train ids and as label ids.
_CITYSCAPES_SIGNATURE = {(0, 7), (1, 8), (2, 11), (8, 21), (10, 23), (13, 26)}
_ROAD = 7
_MOST_PAIRS_SHOWN = 200
_MOST_CODES = 512
_LEAST_KAPPA = 0.3  # that another order of the codes must reach
# Masks of one class mark it by 1 or by a bright grey. Codes in between are classes of a legend.
_LEAST_BRIGHT = 100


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
            reading = _as_binary(crosstab, "both are masks of one class")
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
    evidence = (
        f"{from_one[0].file} is coded 1/2, and --binary reads every code but 0 as 1, so it would "
        "have no background."
    )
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
    evidence = f"{side.file} has both 1 and 255, but {crosstab.other(side).file} does not."
    readings = _as_void_of(crosstab, side, 255), _as_binary(crosstab, "both mark the one class")
    return Doubt("binary codes", evidence, readings, crosstab.headline)


def merged_codes_doubt(crosstab: Crosstab) -> Doubt | None:
    """Several codes that count as 1, though the user did not ask for `binary`."""
    for side in (crosstab.reference, crosstab.predicted):
        codes = [code for code in crosstab.codes(side) if code]
        if len(codes) < 2 or _is_one_and_two(crosstab, side):
            continue
        evidence = (
            f"{crosstab.other(side).file} has one class, but {side.file} has the codes "
            f"{listing(codes)}."
        )
        readings = [
            crosstab.reading("all those codes mark that class", "--binary"),
            Reading("they are amounts, such as scores", side.flag("threshold", "VALUE")),
            Reading("only some of them mark that class", side.flag("recode", "RECODING")),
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
    as_class = replace(restored.reading(f"{white} is the class", "--ignore"), verb="drop")
    readings = (
        # Counts of arrays do not know what was predicted where the reference is ignored.
        replace(as_class, headline={}) if crosstab.may_be_untrained else as_class,
        crosstab.reading(
            f"{white} marks unlabelled pixels", crosstab.reference.flag("nodata", white)
        ),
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
    meaning = f"{code} marks unlabelled pixels in {side.file} alone"
    return crosstab.with_labels_of(side, {code: NODATA}).reading(meaning, side.flag("nodata", code))


def as_void(crosstab: Crosstab, code: int) -> Reading:
    ignored = crosstab.with_labels({code: IGNORED}, {code: IGNORED})
    codes = ",".join(map(str, sorted({code, *crosstab.legend.ignore})))
    flags = f"--ignore={codes}" if codes.startswith("-") else f"--ignore {codes}"
    return ignored.reading(f"{code} marks unlabelled pixels", flags)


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
            f"{looks}. To judge a model's scores at every threshold, use segeval curves."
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


def miscoding_doubt(crosstab: Crosstab) -> Doubt | None:
    """A recoding of the map that agrees far better, and that no honest error would explain."""
    reference, predicted = crosstab.reference, crosstab.predicted
    for side in (reference, predicted):
        if not side.is_recoded and _is_in_cityscapes_train_ids(crosstab, side):
            evidence = f"{side.file} seems to hold train ids, and the legend expects label ids."
            reading = Reading("it holds train ids", side.flag("recode", "cityscapes-train"))
            return Doubt("train ids", evidence, (reading,), crosstab.headline)
    if reference.is_recoded or predicted.is_recoded:
        return None
    named = _with_ignored_code(crosstab)
    classes, codes = list(named.codes(reference)), list(named.codes(predicted))
    if not (1 < len(classes) <= _MOST_CODES and 1 < len(codes) <= _MOST_CODES):
        return None
    fewer, more = sorted((len(classes), len(codes)))
    if more >= 1.5 * fewer and (doubt := _other_legend_doubt(crosstab)):
        return doubt
    matches = _Matches(named, classes, codes)
    if shift := matches.shift():
        size = "one" if abs(shift) == 1 else abs(shift)
        cause = f"The codes of {predicted.file} seem to be off by {size} from those"
        changes = {code: code + shift for code in {*codes, *(own - shift for own in matches.known)}}
    elif changes := matches.other_order():
        if crosstab.is_few_scans and 2 * sum(a != b for a, b in changes.items()) < len(classes):
            return None
        cause = f"The codes of {predicted.file} seem to stand for other classes than those"
    else:
        return _other_legend_doubt(crosstab)
    evidence = f"{cause} of {reference.file}."
    if codes != classes:
        evidence += f" The first has {listing(codes)}, and the second {listing(classes)}."
    return Doubt("other codes", evidence, (recoded(named, changes),), crosstab.headline)


def _other_legend_doubt(crosstab: Crosstab) -> Doubt | None:
    """Sides that share no code, and of which one has several codes for each class of the other."""
    sides = sorted((crosstab.reference, crosstab.predicted), key=lambda s: len(crosstab.codes(s)))
    coarse, fine = map(crosstab.codes, sides)
    if coarse.keys() & fine.keys() or crosstab.may_be_untrained or crosstab.legend.names:
        return None
    under = {code: crosstab.under(sides[1], code) for code in fine}
    changes = {code: max(coarse, key=lambda own: under[code].get(own, 0)) for code in fine}
    errors = sum(fine.values()) - sum(under[old].get(new, 0) for old, new in changes.items())
    by_chance = sum(coarse.values()) - max(coarse.values())
    if errors >= by_chance / 2 or by_chance < 10 * len(fine) * crosstab.patch_pixels:
        return None
    evidence = (
        f"{sides[0].file} and {sides[1].file} share no code, so they seem to have different "
        f"legends. One has {listing(coarse)}, and the other {listing(fine)}."
    )
    return Doubt(
        "other codes", evidence, (recoded(crosstab, changes, sides[1]),), crosstab.headline
    )


def recoded(crosstab: Crosstab, changes: Mapping[int, int], side: Side | None = None) -> Reading:
    """The reading that a side's codes stand for these others. By default it is the map's."""
    side = side or crosstab.predicted
    pairs = [f"{old}={new}" for old, new in sorted(changes.items())]
    recoding = ",".join(pairs) if len(pairs) <= _MOST_PAIRS_SHOWN else f"FILE ({listing(pairs)})"
    meaning = "the two files code their classes differently"
    if len(_CITYSCAPES_SIGNATURE & changes.items()) >= 3:
        meaning, recoding = "it holds Cityscapes train ids", "cityscapes-train"
    labels = {
        old: IGNORED if new in crosstab.legend.ignore else new for old, new in changes.items()
    }
    return crosstab.with_labels_of(side, labels).reading(meaning, side.flag("recode", recoding))


def _is_in_cityscapes_train_ids(crosstab: Crosstab, side: Side) -> bool:
    """They end at 18, and the commonest of them are label ids that the legend ignores."""
    if crosstab.legend.names.get(_ROAD) != "road" or 0 not in crosstab.legend.ignore:
        return False
    codes = crosstab.codes(side)
    amounts = (crosstab if side is crosstab.reference else crosstab.scored).amounts(side)
    if side is crosstab.reference and codes.get(_ROAD, 0) > sum(codes.values()) / 3:
        return False  # a close view of the road and of the camera's own car
    is_mostly_ignored = amounts.get(IGNORED, 0) > sum(amounts.values()) / 3
    return is_mostly_ignored and len(codes) > 1 and max(codes) <= 18


def _with_ignored_code(crosstab: Crosstab) -> Crosstab:
    """A map in another coding may use an ignored code for a class: the one next to its others."""
    codes, ignored = crosstab.codes(crosstab.predicted), crosstab.legend.ignore
    if beside := sorted(code for code in ignored if code - 1 in codes or code + 1 in codes):
        return crosstab.with_labels({}, {IGNORED: beside[0]})
    return crosstab


class _Matches:
    """Ways to match the map's codes to the reference's classes, and how well each agrees."""

    def __init__(self, crosstab: Crosstab, classes: list[int], codes: list[int]) -> None:
        self.crosstab, self.classes, self.codes = crosstab, classes, codes
        self.cells = crosstab.matrix(classes, codes)
        self.total, self.known = self.cells.sum(), {*classes, *crosstab.legend.classes}
        self.accuracy, self.kappa = self.agreement({})

    def agreement(self, changes: Mapping[int, int]) -> tuple[float, float]:
        """Accuracy and kappa under a recoding."""
        row = {code: position for position, code in enumerate(self.classes)}
        hits, predicted = np.zeros((2, len(self.classes)))
        for column, code in zip(self.cells.T, self.codes, strict=True):
            if (own := row.get(changes.get(code, code))) is not None:
                hits[own] += column[own]
                predicted[own] += column.sum()
        scores = Formulas(Tally.of_totals(hits, self.cells.sum(axis=1), predicted))
        return float(scores.accuracy), float(np.nan_to_num(scores.kappa))

    def shift(self) -> int:
        """What to add to every code, if that is plainly what the map lacks."""
        for shift in {1, -1, self.classes[0] - self.codes[0]} - {0}:
            changes = {code: code + shift for code in self.codes}
            strays = [code for code, new in changes.items() if new not in self.known]
            if self._share_of(strays) > 0.1:
                continue
            _, kappa = self.agreement(changes)
            # Codes that are the classes but for a shift are evidence in themselves.
            is_exact = list(changes.values()) == self.classes
            gain = 0.05 if is_exact and len(self.codes) > 2 else 0.2
            held = self._held(changes, self._is_commonest)
            is_in_range = {*self.codes} <= {*self.classes}
            is_telling = is_exact and not (self.crosstab.predicted.is_argmax and shift < 0)
            needs_many = is_in_range or (self.crosstab.may_lack_classes and not is_telling)
            if needs_many and len(held) < 5:
                continue  # it is too like any other order of a few classes
            if (
                kappa >= max(self.kappa, 0) + gain
                and self._is_no_luck(kappa)
                and (is_exact or len(held) >= max(2, len(self.codes) / 2))
            ):
                return shift
        return 0

    def other_order(self) -> dict[int, int]:
        """The codes that plainly stand for other classes, if there are any."""
        changes = self._best_one_to_one() if self._may_gain_much() else {}
        held = self._held(changes, self._is_commonest)
        # A stray code is matched to whatever class is left, and is no evidence either way.
        notable = [code for code in changes if code in held or self._share_of([code]) > 0.005]
        if not held or len(held) < 0.75 * len(notable) or self._may_be_honest(held):
            return {}
        accuracy, kappa = self.agreement(changes)
        halves_errors = kappa >= 0.5 and 1 - accuracy <= (1 - self.accuracy) / 2
        was_chance = len(held) > 3 and kappa >= _LEAST_KAPPA and self.kappa < kappa / 5
        swaps_classes = len(self._held(changes, self._is_nearly_all)) == len(notable) > 1
        if self.crosstab.is_of_dates and set(changes) <= set(self.classes):
            is_plain = swaps_classes  # crops do rotate, but never all of them
        else:
            is_plain = halves_errors or was_chance or swaps_classes
        # Some order fits a few patches in part, and the more codes there are, the better it fits.
        is_new_code = len(self.classes) == 2 and not self.known.issuperset(changes)
        is_nearly_exact = kappa >= 0.8 and not self.crosstab.may_be_untrained
        patch = 1 if is_new_code or is_nearly_exact else self.crosstab.patch_pixels
        return changes if is_plain and self._is_no_luck(kappa, patch) else {}

    def _may_gain_much(self) -> bool:
        """False if no order could pass the tests of `other_order`, so that SciPy need not load."""
        least_errors = 1 - self.cells.max(axis=1).sum() / self.total
        cells = ((self._commonest(own), own) for own in self.classes)
        swaps = sum(code != own and self._is_nearly_all(code, own) for code, own in cells)
        return least_errors <= (1 - self.accuracy) / 2 or self.kappa < 1 / 5 or swaps > 1

    def _commonest(self, of_class: int) -> int:
        return self.codes[self._row(of_class).argmax()]

    def _best_one_to_one(self) -> dict[int, int]:
        # Only a code that is commonest in another class than its own can lead a recoding.
        commonest = list(map(self._commonest, self.classes))
        kept = {code for code, own in zip(commonest, self.classes, strict=True) if code == own}
        is_scattered = (self.cells.max(axis=1) < _LEAST_KAPPA * self.cells.sum(axis=1)).all()
        if kept.issuperset(commonest) or is_scattered:
            return {}  # the usual cases, which need not wait for SciPy to load
        from scipy.optimize import linear_sum_assignment

        # The tiny bonus keeps codes as they are wherever a change gains nothing.
        is_same = np.array([[own == code for code in self.codes] for own in self.classes])
        best = linear_sum_assignment(self.cells + is_same * self.total * 1e-9, maximize=True)
        return {
            self.codes[column]: self.classes[row]
            for row, column in zip(*best, strict=True)
            if not is_same[row, column]
        }

    def _may_be_honest(self, changes: Mapping[int, int]) -> bool:
        """Whether a model could well make these very errors."""
        crosstab, is_one_class = self.crosstab, len(self.classes) == len(self.codes) == 2
        known = self.known | crosstab.legend.ignore
        if crosstab.may_be_untrained and known.issuperset(changes):
            return True  # a network that has not learnt yet gives its classes in any order
        if crosstab.may_lack_classes and len(_CITYSCAPES_SIGNATURE & changes.items()) < 3:
            return not (is_one_class and max(*self.codes, *self.classes) in WHITES)
        if len(changes) > 1 and not (crosstab.is_one_picture and len(changes) < 3):
            return False
        # One class may be taken for another throughout, as a cat for a dog, or may become another.
        pairs = list(changes.items())
        if len(pairs) > 1:
            return not is_one_class and known.isdisjoint(changes)
        has_background = is_one_class and 0 in (*self.classes, *self.codes)
        if known.issuperset(changes) or (crosstab.is_of_dates and not has_background):
            return True
        is_mask = is_one_class and any(code == 1 or code >= _LEAST_BRIGHT for code in pairs[0])
        return (crosstab.is_one_picture or crosstab.may_be_untrained) and not is_mask

    def _held(self, changes: Mapping[int, int], test: Callable[[int, int], bool]) -> dict[int, int]:
        """The changes to a class of the reference that pass the test."""
        return {old: new for old, new in changes.items() if new in self.classes and test(old, new)}

    def _is_commonest(self, code: int, of_class: int) -> bool:
        row = self._row(of_class)
        return bool(row[self.codes.index(code)] == row.max() > 0)

    def _is_nearly_all(self, code: int, of_class: int) -> bool:
        row, column = self._row(of_class), self.codes.index(code)
        share = 0.9 if self.crosstab.is_of_dates else 0.7
        return bool(row[column] >= share * max(row.sum(), self.cells[:, column].sum()))

    def _share_of(self, codes: list[int]) -> float:
        columns = [self.codes.index(code) for code in codes]
        return float(self.cells[:, columns].sum() / self.total)

    def _row(self, of_class: int) -> Floats:
        return np.asarray(self.cells[self.classes.index(of_class)])

    def _is_no_luck(self, kappa: float, patch_pixels: float = 1) -> bool:
        """A few pixels, or a few patches, agree by chance under some recoding."""
        return bool(kappa**2 * self.total / patch_pixels >= 20 + 2 * len(self.classes))
