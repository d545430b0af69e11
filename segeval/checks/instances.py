"""The doubt that a mask numbers its objects, and not its classes."""

from dataclasses import replace

import numpy as np

from segeval.checks.pair import Member, Pair, evenly, look_at
from segeval.doubts import Doubt, Reading
from segeval.model.table import Column
from segeval.stats.crosstab import Crosstab
from segeval.stats.miscoding import miscoding_doubt

_LOOKS = 4
# A picture of a few things may well have a class for each, so few ids need more evidence.
_FEW_IDS, _MANY_IDS = 3, 8
_BY_ID = "Matching objects by their ids takes --instances, which this version does not have yet."


def instance_doubt(pair: Pair) -> Doubt | None:
    crosstab, rules = pair.crosstab, pair.plan.request.rules
    if crosstab.legend.names or crosstab.is_of_dates:
        return None
    if crosstab.is_binary:
        is_suspect = rules.spatial.objects
    else:
        is_suspect = _agree_only_on_the_background(crosstab)
    if not is_suspect:
        return None
    for member in pair.members:
        ids = len(crosstab.codes(member.side).keys() - {0})
        if (
            ids < _FEW_IDS
            or member.side.is_recoded
            or not holds_ids(pair, member, touching=crosstab.is_binary)
        ):
            continue
        evidence = (
            f"Each of the {ids:,} values of {member.side.file} is one patch, so they look like the "
            "ids of objects."
        )
        if crosstab.is_binary:
            reading = Reading("only the pixels matter", "--binary without --objects")
            evidence += " Under --binary, objects that touch become one."
            return Doubt("instance ids", f"{evidence} {_BY_ID}", (reading,))
        readings = [replace(crosstab, is_binary=True).reading("only the pixels matter", "--binary")]
        if ids < _MANY_IDS and (doubt := miscoding_doubt(crosstab)):
            readings += doubt.readings
        return Doubt("instance ids", f"{evidence} {_BY_ID}", tuple(readings), crosstab.headline)
    return None


def _agree_only_on_the_background(crosstab: Crosstab) -> bool:
    """Whether the two sides find the same foreground, and mostly give it different values."""
    codes = sorted({0, *crosstab.codes(crosstab.reference), *crosstab.codes(crosstab.predicted)})
    if codes[0] < 0 or len(codes) <= _FEW_IDS:
        return False
    cells = crosstab.matrix(codes, codes)
    both, errors = cells[1:, 1:], cells[0, 1:].sum() + cells[1:, 0].sum()
    return bool(min(cells[0, 0], both.sum()) > errors and both.trace() < both.sum() / 2)


def holds_ids(pair: Pair, member: Member, *, touching: bool = False) -> bool:
    """Whether each value is one patch of its image and, if asked, some of them touch."""
    from scipy import ndimage

    ids = whole = images = 0
    backgrounds, touch = [], False
    for number in evenly(len(pair.plan.scenes), _LOOKS):
        scene = pair.plan.scenes[number]
        with look_at(scene) as window:
            labels = window.labels(scene.layers[member.position])
        book = labels.book.before_binary
        is_id = book.by_index([code != 0 for code in book.classes], False)
        numbered: Column = labels.look_up(np.where(is_id, book.labels + 1, 0).astype(np.int32))
        boxes = [(n, box) for n, box in enumerate(ndimage.find_objects(numbered), 1) if box]
        pieces = [ndimage.label(numbered[box] == n, np.ones((3, 3)))[1] for n, box in boxes]
        if pieces:
            ids, whole, images = ids + len(pieces), whole + pieces.count(1), images + 1
        touch |= ndimage.label(numbered > 0, np.ones((3, 3)))[1] < sum(pieces)
        backgrounds.append(np.mean(numbered == 0))
    is_sparse = np.mean(backgrounds) >= 0.5 and not pair.crosstab.may_be_untrained
    fewest = _FEW_IDS if is_sparse else _MANY_IDS
    are_ids = ids >= fewest * max(images, 1) and whole >= 0.8 * ids
    return are_ids and (touch or not touching)
