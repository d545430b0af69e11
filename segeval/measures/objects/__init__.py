"""Objects, and which of them match. An object is a patch of one class, or else an instance.

Each window gives its objects. Those that windows have cut are joined, and each is counted as soon
as its fate is known. So memory follows the seams that are open, and the instances of one image.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segeval.inputs.plan import ScanPlan
from segeval.measures.objects.joining import NO_SCORED_PIXEL, Pending, joined, on_seams
from segeval.measures.objects.matching import settled
from segeval.measures.objects.windows import WindowObjects
from segeval.measures.rows import Rows, units_of_cells
from segeval.model.table import Table
from segeval.scan.scene_window import Measurement, SceneWindow

# Fewer objects than this wait for the next merge, since each settling has a fixed cost.
_WORTH_SETTLING = 2048
_BYTES_A_PIXEL_OF_SPECKLE, _BYTES_A_VOXEL = 125, 8


@dataclass(frozen=True)
class Objects(Measurement[Pending]):
    """Once all windows are merged, `matching.counted` gives the objects by map, unit and class.

    Attributes:
        least: The fewest scored pixels of an object.
        threshold: The IoU that a match must be over.
        by_id: Whether a source's ids or shapes are its objects, where it has them.
    """

    tile: int | None
    least: int = 1
    threshold: float = 0.5
    by_id: bool = False
    has_patches_in_volumes: bool = False

    @property
    def needs_whole_images(self) -> bool:
        return self.has_patches_in_volumes

    @property
    def bytes_a_pixel(self) -> int:
        return _BYTES_A_VOXEL if self.has_patches_in_volumes else _BYTES_A_PIXEL_OF_SPECKLE

    def measure(self, window: SceneWindow) -> Pending:
        local = window.unless_repeated(self, lambda: WindowObjects.of(window, by_id=self.by_id))
        rims, number, last = on_seams(local.rims, window)
        objects = Rows(self._placed(local.objects.table, window), *local.labels)
        ends = {window.image: last} if self.by_id else {}
        pending = Pending(objects, local.pairs, rims, (number, number), ends)
        return self._settled(pending) if len(objects) > _WORTH_SETTLING else pending

    def merge(self, parts: Sequence[Pending]) -> Pending:
        return self._settled(joined(parts))

    def _settled(self, pending: Pending) -> Pending:
        return settled(pending, self.least, self.threshold)

    def _placed(self, objects: Table, window: SceneWindow) -> Table:
        """With each first pixel as a place in the scene, and `row` and `col` as its tile."""
        (top, left, *_), cells = window.core, window.cells(self.tile, areas=False)
        row_cuts, col_cuts = cells.edges(window.core)
        first = (top + objects["row"]) * window.scene.image.grid.shape[1] + left + objects["col"]
        first[objects["size"] == 0] = NO_SCORED_PIXEL
        cell = np.searchsorted(row_cuts[1:].astype(np.int32), objects.keys["row"], "right")
        cell *= len(col_cuts) - 1
        cell += np.searchsorted(col_cuts[1:].astype(np.int32), objects.keys["col"], "right")
        every = np.arange((len(row_cuts) - 1) * (len(col_cuts) - 1))
        units = Table({}, {"cell": every}).with_keys(**units_of_cells(window, cells, every))
        keys = objects.keys | {name: own[cell] for name, own in units.narrowed().keys.items()}
        placed = Table(keys, objects.amounts | {"first": first})
        return placed.with_keys(scene=window.image) if self.by_id else placed


def measurement(tile: int | None, plan: ScanPlan) -> Objects:
    spatial, scene = plan.request.rules.spatial, plan.scenes[0]
    least = int(spatial.width("min_object", scene.image.grid))
    has_patches = not all(own.decoder.holds_ids for own in (scene.reference, *scene.predicted))
    in_volumes = plan.has_volumes and has_patches
    return Objects(tile, least, spatial.object_iou, spatial.of_instances, in_volumes)
