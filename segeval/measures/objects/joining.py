"""Joining the objects that windows have cut: patches along seams, and instances by their ids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from segeval.arrays import Column, ranges
from segeval.kernels.components import components
from segeval.measures.rows import Rows, concat_rows
from segeval.model.table import Table, concat, sum_by
from segeval.scan.scene_window import SceneWindow

TOP, BOTTOM, LEFT, RIGHT = range(4)
NO_SCORED_PIXEL = np.iinfo(np.int64).max  # so any other part of the object comes first
NO_RIMS = Table(
    dict.fromkeys(["patch", "rim"], np.empty(0, np.int8)),
    dict.fromkeys(["start", "stop"], np.empty(0, np.int32)),
)
_WINDOWS_OF_A_SCENE = 2**32


@dataclass(frozen=True)
class Pending:
    """What is known of the objects in some consecutive windows.

    Attributes:
        objects: Those not yet counted: `side` (0 for the reference), class, `size` in scored
            pixels, pixels on `void`, and the place and the unit of the `first` scored pixel.
            An instance `has_id`, and that `id` holds throughout its `scene`.
        pairs: The pixels that two `objects` have `shared`, by their positions.
        rims: Stretches where a `patch` lies along a seam, with the numbers of the `earliest` and
            the `latest` window that they touch. A `line` between columns is negative.
        windows: The numbers of the first and the last window.
        last_windows: For each scene that may have instances, the number of its last window.
        counts: The objects that are counted already.
        known: What `matching` has found out about each of the `objects`, if it has seen them.
    """

    objects: Rows
    pairs: Table
    rims: Table
    windows: tuple[int, int]
    last_windows: Mapping[int, int]
    counts: tuple[Rows, ...] = ()
    known: Table | None = None

    def __len__(self) -> int:
        return len(self.objects) + len(self.pairs) + len(self.rims) + sum(map(len, self.counts))

    @property
    def open_scenes(self) -> dict[int, int]:
        """Those of `last_windows` that have other windows too."""
        first, last = self.windows
        ends = self.last_windows.items()
        return {n: end for n, end in ends if n * _WINDOWS_OF_A_SCENE < first or end > last}

    @property
    def is_whole(self) -> Column:
        """For each object, whether no other window can add to it."""
        table = self.objects.table
        found = np.ones(len(table), bool)
        found[self.rims["patch"]] = False
        for scene in self.open_scenes:
            found &= (table.keys["scene"] != scene) | (table.keys["has_id"] == 0)
        return found

    @property
    def findings(self) -> Table:
        """Each object's `iou` with its match, whether it is `merged`, and how many it `holds`."""
        types = {"iou": np.float64, "merged": np.int8, "holds": np.int32}
        blank = {name: np.zeros(len(self.objects), own) for name, own in types.items()}
        return Table({}, blank) if self.known is None else self.known


def joined(parts: Sequence[Pending]) -> Pending:
    """The objects of consecutive windows, in which the parts of each are one."""
    starts = np.cumsum([0, *(len(part.objects) for part in parts)])
    placed = list(zip(parts, starts, strict=False))
    rims = concat([own.rims.with_keys(patch=own.rims["patch"] + n) for own, n in placed])
    objects = concat_rows([part.objects for part in parts])
    table, (ours, theirs) = objects.table, _touching(rims)
    is_alike = table.keys["reference"][ours] == table.keys["reference"][theirs]
    links = np.hstack([[ours[is_alike], theirs[is_alike]], _with_one_id(table)])
    whole = components(len(table), *links)
    total = whole.max(initial=-1) + 1

    first = np.full(total, NO_SCORED_PIXEL)
    np.minimum.at(first, whole, table["first"])
    heads = np.empty(total, np.intp)
    at_first = np.flatnonzero(table["first"] == first[whole])
    heads[whole[at_first]] = at_first
    sizes = {name: sum_by(whole, table[name], total) for name in ("size", "void")}
    table = Table({name: own[heads] for name, own in table.keys.items()}, sizes | {"first": first})
    known = concat([own.findings for own in parts]).amounts
    pairs = concat([renumbered(own.pairs, whole[n:], *own.pairs.keys) for own, n in placed])
    earliest, latest = min(own.windows[0] for own in parts), max(own.windows[1] for own in parts)
    is_open = (rims["earliest"] < earliest) | (rims["latest"] > latest)
    return Pending(
        replace(objects, table=table),
        pairs.summed(),
        renumbered(rims.where(is_open), whole, "patch"),
        (earliest, latest),
        {scene: last for own in parts for scene, last in own.open_scenes.items()},
        tuple(rows for part in parts for rows in part.counts),
        Table({}, {name: sum_by(whole, own, total) for name, own in known.items()}),
    )


def renumbered(table: Table, numbers: Column, *columns: str) -> Table:
    return table.with_keys(**{name: numbers[table.keys[name]] for name in columns})


def _with_one_id(objects: Table) -> Column:
    """Two rows of positions, which link the parts of each instance."""
    if "id" not in objects.keys:
        return np.empty((2, 0), np.intp)
    columns = [objects.keys[name] for name in ("id", "side", "map", "scene", "has_id")]
    order = np.lexsort(columns)
    is_same = columns[-1][order[1:]] > 0
    for column in columns:
        in_order = column[order]
        is_same &= in_order[1:] == in_order[:-1]
    return np.array([order[:-1][is_same], order[1:][is_same]])


def _touching(rims: Table) -> tuple[Column, Column]:
    """The patches that face each other across a seam, or meet at a corner there."""
    seams = np.column_stack([rims[name] for name in ("scene", "map", "side", "line")])
    seam = np.unique(seams, axis=0, return_inverse=True)[1].ravel()
    # Lay all the seams end to end, with gaps that no corner reaches across.
    start, stop = (
        seam * (rims["stop"].max(initial=0) + 2) + rims[end] for end in ("start", "stop")
    )
    order = np.argsort(start)
    before, after = (order[rims["is_after"][order] == side] for side in (0, 1))
    first = np.searchsorted(stop[after], start[before])
    which, partners = ranges(first, np.searchsorted(start[after], stop[before], "right") - first)
    return rims["patch"][before[which]], rims["patch"][after[partners]]


def on_seams(rims: Table, window: SceneWindow) -> tuple[Table, int, int]:
    """The stretches that face another window, in the scene's pixels.

    After them come the numbers of this window and of the scene's last.
    """
    assert window.windows is not None
    (top, left, height, width), shape = window.core, window.windows.shape
    rows, cols = -(-np.array(window.scene.image.grid.shape) // shape)
    row, col, start = top // shape[0], left // shape[1], window.image * _WINDOWS_OF_A_SCENE
    number = start + row * cols + col
    before, after = int(col > 0), int(col + 1 < cols)
    # For each rim: whether it faces a window, its line, where that starts, and the windows that
    # it touches. Corners touch across the lines between rows.
    faces, line, origin, earliest, latest = np.array(
        [
            (row > 0, top, left, -cols - before, -cols + after),
            (row + 1 < rows, top + height, left, cols - before, cols + after),
            (before, -left, top, -1, -1),
            (after, -left - width, top, 1, 1),
        ]
    ).T[:, rims["rim"]]
    keys = {"scene": window.image, "line": line, "is_after": rims["rim"] % 2 == 0}
    amounts = {end: rims[end] + origin for end in ("start", "stop")}
    amounts |= {"earliest": number + earliest, "latest": number + latest}
    facing = Table(rims.keys, amounts).with_keys(**keys).where(faces > 0)
    return facing, int(number), int(start + rows * cols - 1)
