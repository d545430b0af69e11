"""The negative numbers that stand for a pixel with no class, and the account of such pixels."""

from collections.abc import Container, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segeval.notes import Note
from segeval.text import percent, plural

UNCLASSIFIED = -1
REFERENCE_NODATA = -2
IGNORED = -3
OUTSIDE = -4
PREDICTED_NODATA = -5
MASKED = -6
UNKNOWN = -7  # a value that the legend lacks, which is an error wherever it would be scored
COUNTED_ELSEWHERE = -8  # ground that a later tile of a mosaic covers too, and counts
NEAR_EDGE = -9
MARKERS = 9
NO_ZONE = NO_UNION = -1
NO_CLASS = "no class"  # what `UNCLASSIFIED` is called beside the classes' names

# In order of precedence: a pixel takes the first reason that applies.
REASONS = {
    "masked": MASKED,
    "reference_nodata": REFERENCE_NODATA,
    "ignored": IGNORED,
    "outside": OUTSIDE,
    "predicted_nodata": PREDICTED_NODATA,
    "near_edge": NEAR_EDGE,
}
_OPTION_OF_A_REASON = {"masked": "mask", "near_edge": "erode"}
REASON_WORDS = {
    "masked": "outside the mask",
    "reference_nodata": "nodata in the reference",
    "ignored": "ignored",
    "outside": "outside the prediction",
    "predicted_nodata": "nodata in the prediction",
    "near_edge": "near an edge",
}


# Why a prediction is missing, if it is. Among several maps, the later reason applies.
MISSING = np.array([0, PREDICTED_NODATA, OUTSIDE])


def pixel_account(pixels: Mapping[str, float]) -> str:
    """Where the pixels that are not scored went."""
    parts = [f"{pixels[key]:,} {words}" for key, words in REASON_WORDS.items() if pixels.get(key)]
    return f"Of {plural(pixels['total'], 'pixel')}, left out: {', '.join(parts) or 'none'}."


def coverage(pixels: Mapping[str, int]) -> float:
    """The share of the labelled pixels that have a prediction."""
    return pixels["scored"] / labelled if (labelled := labelled_pixels(pixels)) else np.nan


def labelled_pixels(pixels: Mapping[str, int]) -> int:
    """Those that would be scored if the maps had no gaps."""
    return pixels["scored"] + gap_pixels(pixels)


def gap_pixels(pixels: Mapping[str, int]) -> int:
    """Those that are left out for want of a prediction."""
    return pixels["outside"] + pixels["predicted_nodata"]


def missing_index(labels: NDArray[Any]) -> NDArray[np.uint8]:
    """For each of a prediction's labels, an index into `MISSING`."""
    return np.where(labels == OUTSIDE, 2, labels == PREDICTED_NODATA).astype(np.uint8)


def first_reason(of_reference: NDArray[Any], missing: NDArray[Any]) -> NDArray[Any]:
    """Why pixels are left out, or 0, from the reference's labels and an index into `MISSING`."""
    lacking = MISSING.astype(of_reference.dtype)[missing]
    is_first = (of_reference < 0) & ((of_reference != NEAR_EDGE) | (lacking == 0))
    return np.where(is_first, of_reference, lacking)


def count_reasons(
    labels: NDArray[Any], pixels: NDArray[Any], options: Container[str]
) -> dict[str, int]:
    """The pixel account of rows that each have a class position or a reason.

    A reason that only an option brings is listed only if that is among the `options`.
    """
    absent = {name for name, option in _OPTION_OF_A_REASON.items() if option not in options}
    reasons = {name: marker for name, marker in REASONS.items() if name not in absent}
    is_scored = labels >= 0
    by_marker = np.zeros(MARKERS, pixels.dtype)  # markers index it from the end
    np.add.at(by_marker, labels[~is_scored], pixels[~is_scored])
    left_out = {name: by_marker[marker].item() for name, marker in reasons.items()}
    return {"total": pixels.sum().item(), "scored": pixels[is_scored].sum().item(), **left_out}


def missing_notes(pixels: Mapping[str, int], of_scores: bool = False) -> Iterator[Note]:
    """Warn when over 1% of the labelled pixels go unscored for want of a prediction."""
    labelled = labelled_pixels(pixels)
    remedy = "" if of_scores else "To count them as errors, give --missing wrong."
    for reason, state in (
        ("outside", "lie outside the prediction"),
        ("predicted_nodata", "are nodata in the prediction"),
    ):
        if pixels[reason] > 0.01 * labelled:
            share = percent(pixels[reason] / labelled)
            amount = f"{plural(pixels[reason], 'labelled pixel')} ({share})"
            yield Note(reason, f"{amount} {state}, and are left out.", remedy)
