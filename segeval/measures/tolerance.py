"""The confusion of classes when a prediction may be a few pixels off."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from segeval.arrays import Column
from segeval.inputs.decoder import Codebook
from segeval.inputs.plan import ScanPlan
from segeval.kernels.neighbourhoods import Framed, search, square, unframed
from segeval.measures.classes import classes_of, core_zones, predicted_anywhere
from segeval.measures.confusion import Confusion, Labels
from segeval.model.markers import IGNORED, UNCLASSIFIED
from segeval.scan.labels import LabelWindow
from segeval.scan.scene_window import SceneWindow


def measurement(tile: int | None, plan: ScanPlan) -> Confusion:
    return TolerantConfusion(tile, radius=plan.request.rules.spatial.options["tolerance"])


@dataclass(frozen=True)
class TolerantConfusion(Confusion):
    """A pixel is right if its class is predicted in the square around it.

    The pixels that are not scored all count as ignored here.
    """

    radius: int = 1

    @property
    def halo(self) -> int:
        return self.radius

    def labels(self, window: SceneWindow) -> Labels:
        found, scene = classes_of(window), window.scene
        reference = np.ascontiguousarray(found.reference.core)

        def forgiven(own: Framed, anywhere: Framed) -> Column:
            wrong = unframed(reference * (reference != own.core))
            return np.where(search(wrong, anywhere, square(self.radius)) & 1, reference, own.core)

        by_map = map(forgiven, found.predicted, predicted_anywhere(window))
        book = _codebook(found.classes, UNCLASSIFIED)
        return Labels(
            LabelWindow(scene.reference, reference, _codebook(found.classes, IGNORED)),
            [LabelWindow(*own, book) for own in zip(scene.predicted, by_map, strict=True)],
            core_zones(window),
        )


@lru_cache(maxsize=64)
def _codebook(classes: tuple[int, ...], no_class: int) -> Codebook:
    return Codebook(classes, np.array([no_class, *range(len(classes))], np.int32))
