"""The size of each class in one raster alone."""

from segeval.arrays import Column
from segeval.geo.area import SQUARE_METRES_PER_HECTARE
from segeval.measures.confusion import Confusion, Labels
from segeval.model.table import Table
from segeval.scan.scene_window import SceneWindow


class ClassSizes(Confusion):
    """Counts a scene's first layer against itself, so that each class has one row in each zone."""

    def labels(self, window: SceneWindow) -> Labels:
        first = window.labels(window.scene.layers[0])
        return Labels(first, [first], window.zones)


def sizes_by(table: Table, key: str) -> tuple[Column, dict[str, Column]]:
    """The values of a key among the pixels that have a class, and their pixels and hectares."""
    rows = table.where(table["reference"] >= 0).summed(key)
    sizes = {"pixels": rows["count"]}
    if "area" in rows.amounts:
        sizes["area_ha"] = rows["area"] / SQUARE_METRES_PER_HECTARE
    return rows[key], sizes
