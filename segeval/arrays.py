"""The array types that every layer uses, and two helpers that NumPy lacks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = NDArray[Any]
Floats = NDArray[np.float64]


def ranges(starts: Column, lengths: Column) -> tuple[Column, Column]:
    """For each number in all these ranges: the position of its range, and the number itself."""
    which = np.repeat(np.arange(len(lengths)), lengths)
    return which, np.arange(len(which)) + (starts - np.cumsum(lengths) + lengths)[which]


def narrowest_values(codes: Column) -> Column:
    """Bytes where those hold them all, since bytes are their own indices."""
    return codes.astype(np.uint8 if 0 <= codes.min() <= codes.max() < 256 else np.int64)
