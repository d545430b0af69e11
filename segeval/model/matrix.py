"""Counts from a confusion matrix that comes as an array, a DataFrame or a DataArray."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from segeval.errors import InputError, check_choice
from segeval.geo.grid import Grid
from segeval.model.data import KEYS, CountData, Part
from segeval.model.layout import Image, Layout
from segeval.model.legend import Legend
from segeval.model.markers import NO_ZONE
from segeval.model.table import Column, Table

_MARGINS = ("all", "total")


def matrix_data(
    matrix: ArrayLike, rows: str, classes: Sequence[int] | None, names: Sequence[str] | None
) -> CountData:
    """The matrix as the counts of one image. The arguments are those of `Counts.from_matrix`."""
    check_choice("rows", rows, "reference", "predicted")
    matrix, axis_codes, axis_names = _by_labels(matrix, rows)
    classes = axis_codes if classes is None else classes
    names = axis_names if names is None else names
    cells = _checked(matrix)
    codes = tuple(range(len(cells))) if classes is None else tuple(map(int, classes))
    for what, labels in (("classes", codes), ("names", codes if names is None else names)):
        if len(labels) != len(cells) or len(set(labels)) != len(cells):
            raise InputError(f"A matrix of {len(cells)} rows needs as many distinct {what}.")
    cells = cells if rows == "reference" else cells.T
    reference, predicted = np.nonzero(cells)
    places = 0, 0, 0, 0, 0, NO_ZONE, reference, predicted
    keys: dict[str, Any] = dict(zip(KEYS, places, strict=True))
    table = Table({}, {"count": cells[reference, predicted]}).with_keys(**keys)
    layout = Layout((Image("matrix", Grid((1, 1))),))
    legend = Legend({} if names is None else dict(zip(codes, map(str, names), strict=True)))
    part = Part(table, codes, ("map",), layout)
    return CountData(part.maps, (1,), tuple(sorted(codes)), legend, layout, (part,))


def _by_labels(matrix: Any, rows: str) -> tuple[ArrayLike, list[int] | None, list[str] | None]:
    """The cells with both axes in one order, and their codes or names, if the matrix has labels."""
    if getattr(matrix, "ndim", None) != 2 or not hasattr(matrix, "loc"):
        return matrix, None, None
    frame = matrix.to_pandas() if hasattr(matrix, "to_pandas") else matrix
    if frame.index.name in {"reference", "predicted"} - {rows}:
        raise InputError(f"The matrix's rows are labelled '{frame.index.name}', not '{rows}'.")
    if all(len(axis) and str(axis[-1]).casefold() in _MARGINS for axis in frame.axes):
        frame = frame.iloc[:-1, :-1]
    axes = [axis.tolist() for axis in frame.axes if type(axis).__name__ != "RangeIndex"]
    labels = list(dict.fromkeys(label for axis in axes for label in axis))
    if len(axes) == 2:
        if any(len(set(axis)) < len(axis) for axis in axes):
            raise InputError("The matrix must name each class once on each axis.")
        if len({isinstance(label, str) for label in labels}) > 1:
            raise InputError("The matrix's axes mix codes and names, so they cannot be matched.")
        frame = frame.reindex(index=labels, columns=labels, fill_value=0)
    if labels and all(not isinstance(label, str) and label == int(label) for label in labels):
        return frame.to_numpy(), list(map(int, labels)), None
    return frame.to_numpy(), None, list(map(str, labels)) or None


def _checked(matrix: ArrayLike) -> Column:
    try:
        cells = np.asarray(matrix)
        cells = cells if cells.dtype.kind in "iu" else cells.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError("A confusion matrix must be a square table of numbers.") from error
    if cells.ndim != 2 or cells.shape[0] != cells.shape[1]:
        size = " × ".join(map(str, cells.shape))
        raise InputError(f"A confusion matrix must be square, and this one is {size}.")
    for fault, bad in (("not a number", ~np.isfinite(cells)), ("negative", cells < 0)):
        if bad.any():
            row, col = np.argwhere(bad)[0]
            raise InputError(
                f"The matrix cell in row {row + 1}, column {col + 1} is {fault}: {cells[row, col]}."
            )
    if not cells.any():
        raise InputError("The confusion matrix holds nothing but zeros.")
    whole = (cells == np.round(cells)).all() and cells.sum(dtype=np.float64) < 2**63
    return cells.astype(np.int64 if whole else np.float64)
