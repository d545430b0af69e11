"""The objects in a window of a source that tells them apart, by their ids or by their shapes."""

from typing import NamedTuple

import numpy as np

from segeval.arrays import Column, ranges


class Instances(NamedTuple):
    """Each pixel has an index, which stands for all the objects that hold it.

    Attributes:
        starts: Where the objects of each index start among the `members`, and where the last end.
        members: Positions among the objects.
        ids: What tells each object from the others, in any window of the image.
        codes: Each object's class, before it is recoded.
        is_crowd: For each index, whether its pixels are in a crowd and in no object.
    """

    indices: Column
    starts: Column
    members: Column
    ids: Column
    codes: Column
    is_crowd: Column

    def holders(self, indices: Column) -> tuple[Column, Column]:
        """For each object that one of these indices stands for: which that is, and the object."""
        which, at = ranges(self.starts[indices], np.diff(self.starts)[indices])
        return which, self.members[at]
