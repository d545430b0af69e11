"""Erosion, tolerance, boundaries and objects the slow way: one class at a time, on whole arrays.

Labels are -1 where they have no class.
"""

from collections import Counter

import cv2
import numpy as np
from scipy import ndimage


def disc(radius):
    rows, cols = np.ogrid[-int(radius) : int(radius) + 1, -int(radius) : int(radius) + 1]
    return rows**2 + cols**2 <= radius**2


def near_edge(reference, radius):
    near = np.zeros(reference.shape, bool)
    for code in np.unique(reference[reference >= 0]):
        others = (reference >= 0) & (reference != code)
        near |= (reference == code) & ndimage.binary_dilation(others, disc(radius))
    return near


def forgiven(reference, predicted, radius):
    result = predicted.copy()
    for code in np.unique(reference[reference >= 0]):
        is_near = ndimage.maximum_filter(predicted == code, 2 * radius + 1, mode="constant")
        result[(reference == code) & is_near] = code
    return result


def band(mask, width):
    """OpenCV's erosion of the padded mask, by which Cheng et al. 2021 define it."""
    padded = np.pad(mask.astype(np.uint8), 1)
    inner = cv2.erode(padded, np.ones((3, 3), np.uint8), iterations=width)[1:-1, 1:-1]
    return mask & (inner == 0)


def edge(mask):
    return mask & ~ndimage.binary_erosion(mask)


def boundary_pixels(truth, guess, width, tolerance):
    """For the masks of one class, the pixels that each count is of."""
    edges = edge(truth), edge(guess)
    return _compared(band(truth, width), band(guess, width), edges, edges, tolerance)


def _compared(ours, theirs, edges, partners, tolerance):
    return {
        "both": ours & theirs,
        "either": ours | theirs,
        "true": edges[0],
        "own": edges[1],
        "recalled": edges[0] & ndimage.binary_dilation(partners[1], disc(tolerance)),
        "precise": edges[1] & ndimage.binary_dilation(partners[0], disc(tolerance)),
    }


def near(mask, reach, beyond=False):
    return ndimage.maximum_filter(mask, 2 * reach + 1, mode="constant", cval=beyond)


def voted(labels):
    """Each pixel of -1 takes the class with the most weight in the 9 × 9 pixels around it."""
    weights = np.outer(*[[1, 2, 3, 4, 5, 4, 3, 2, 1]] * 2)
    codes = np.unique(labels)
    votes = [
        ndimage.correlate((labels == code) * int(code >= 0), weights, mode="constant")
        for code in codes
    ]
    return np.where(labels < 0, codes[np.argmax(votes, axis=0)], labels)


def seen_band(labels, code, width):
    return (labels == code) & near((labels >= 0) & (labels != code), width, beyond=True)


def seen_edge(labels, code, frame=True):
    others = (labels >= 0) & (labels != code)
    return (labels == code) & ndimage.binary_dilation(others, border_value=frame)


def any_edge(labels):
    return np.any([seen_edge(labels, code, False) & (code >= 0) for code in np.unique(labels)], 0)


def broken_boundary_pixels(reference, predicted, code, width, tolerance, void, missing):
    """As `boundary_pixels`, from labels of which some are not scored."""
    scored = (reference >= 0) & ~missing
    classed = np.where(predicted < 0, 999, predicted)
    filled = [voted(voted(np.where(scored, own, -1))) for own in (reference, classed)]
    rim = void & near(any_edge(filled[0]), 8) & ~near(any_edge(reference), 16)
    counted = [np.where(scored | rim, own, -1) for own in filled]
    edges, partners = ([seen_edge(own, code) for own in both] for both in (counted, filled))
    half = max(int(tolerance) // 2, 1)
    wide_gaps = near(~near(scored | rim, half), half)
    edges = [own & ~near(wide_gaps, int(tolerance) + 1) for own in edges]
    return _compared(*(seen_band(own, code, width) for own in counted), edges, partners, tolerance)


def object_pixels(truth, guess, least=1, scored=True, void=False):
    """For the masks of one class, each count at the first scored pixel of its object."""
    found = {name: np.zeros(truth.shape) for name in ("found", "missed", "false", "iou")}
    (ours, _), (whole, number) = (ndimage.label(mask, np.ones((3, 3))) for mask in (truth, guess))
    on_void = np.bincount((whole * void).ravel(), minlength=number + 1)
    ours, theirs = ours * scored, whole * scored
    our_sizes, their_sizes = (np.bincount(own.ravel()) for own in (ours, theirs))
    both = truth & guess & scored
    matches = {}
    for (a, b), shared in Counter(zip(ours[both], theirs[both], strict=True)).items():
        iou = shared / (our_sizes[a] + their_sizes[b] - shared)
        if iou > 0.5 and min(our_sizes[a], their_sizes[b]) >= least:
            matches[a] = b, iou
    for a, first in zip(*np.unique(ours, return_index=True), strict=True):
        if a and our_sizes[a] >= least:
            found["found" if a in matches else "missed"].flat[first] = 1
            found["iou"].flat[first] = matches.get(a, (0, 0))[1]
    matched = {b for b, _ in matches.values()}
    for b, first in zip(*np.unique(theirs, return_index=True), strict=True):
        if b and on_void[b] / (on_void[b] + their_sizes[b]) <= 0.5:
            found["false"].flat[first] = their_sizes[b] >= least and b not in matched
    return found


def scores(sums):
    """The metrics of the sums of those counts."""
    s = {name: np.float64(value) for name, value in sums.items()}
    with np.errstate(invalid="ignore"):
        precision, recall = s["precise"] / s["own"], s["recalled"] / s["true"]
        dice = (s["precise"] + s["recalled"]) / (s["own"] + s["true"])
        objects = s["found"] + (s["missed"] + s["false"]) / 2
        return {
            "boundary_iou": s["both"] / s["either"],
            "boundary_precision": precision,
            "boundary_recall": recall,
            "boundary_f1": np.where(dice == 0, 0, 2 * precision * recall / (precision + recall)),
            "surface_dice": dice,
            **{f"objects_{name}": s[name] for name in ("found", "missed", "false")},
            "object_precision": s["found"] / (s["found"] + s["false"]),
            "object_recall": s["found"] / (s["found"] + s["missed"]),
            "object_f1": s["found"] / objects,
            "panoptic_quality": s["iou"] / objects,
        }


def assert_scores(result, expected, code, tolerance=1e-13):
    """A dataset must have these scores for the class. Its `sel` would take longer than a scan."""
    position = result.indexes["label"].get_loc(code)
    for name, value in expected.items():
        found = result.variables[name].isel(label=position).values
        np.testing.assert_allclose(found, value, tolerance, err_msg=name)


def class_scores(reference, predicted, code, width, tolerance, least=1, within=True):
    """Of one class where every pixel is scored, among the pixels `within` a unit."""
    truth, guess = reference == code, predicted == code
    counts = boundary_pixels(truth, guess, width, tolerance) | object_pixels(truth, guess, least)
    return scores({name: (pixels * within).sum() for name, pixels in counts.items()})


def broken_pixels(reference, predicted, code, width, tolerance, least, ignored, nodata, missing):
    """Every count of one class. The reference is -1 where it is `ignored`, `nodata` or masked."""
    void, labelled = ignored | nodata, reference >= 0
    truth = np.where(nodata, predicted, reference) == code
    guess = (np.where(missing & labelled, reference, predicted) == code) & (labelled | void)
    counts = broken_boundary_pixels(reference, predicted, code, width, tolerance, void, missing)
    return counts | object_pixels(truth, guess, least, labelled & ~missing, void)
