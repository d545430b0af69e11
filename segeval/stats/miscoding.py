"""Spotting, from the matrix alone, that the two sides number their classes differently."""

from collections.abc import Callable, Mapping

import numpy as np

from segeval.arrays import Floats
from segeval.doubts import Doubt, Reading
from segeval.model.legend import WHITES
from segeval.stats.crosstab import IGNORED, Crosstab, Side
from segeval.stats.formulas import Formulas, Tally
from segeval.text import listing

# Road, sidewalk, building, vegetation, sky and car, as train ids and as label ids.
_CITYSCAPES_SIGNATURE = {(0, 7), (1, 8), (2, 11), (8, 21), (10, 23), (13, 26)}
_ROAD = 7
_MOST_PAIRS_SHOWN = 200
_MOST_CODES = 512
_LEAST_KAPPA = 0.3  # that another order of the codes must reach
# Masks of one class mark it by 1 or by a bright grey. Codes in between are classes of a legend.
_LEAST_BRIGHT = 100


def miscoding_doubt(crosstab: Crosstab) -> Doubt | None:
    """A recoding of the map that agrees far better, and that no honest error would explain."""
    reference, predicted = crosstab.reference, crosstab.predicted
    for side in (reference, predicted):
        if not side.is_recoded and _is_in_cityscapes_train_ids(crosstab, side):
            evidence = f"{side.file} seems to hold train ids, and the legend expects label ids."
            reading = Reading("it does", side.flag("recode", "cityscapes-train"))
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
        cause = f"The codes of {predicted.file} seem to stand for other classes than those"
    else:
        return _other_legend_doubt(crosstab)
    evidence = f"{cause} of {reference.file}."
    if codes != classes:
        evidence += f" They are {listing(codes)}, against {listing(classes)}."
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
    meaning = "the codes differ"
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
        changes = self._best_one_to_one()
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

    def _best_one_to_one(self) -> dict[int, int]:
        # Only a code that is commonest in another class than its own can lead a recoding.
        commonest = [self.codes[column] for column in self.cells.argmax(axis=1)]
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
