"""A scene: the layers of one image, each placed on the grid that is scored."""

from dataclasses import dataclass
from functools import cached_property

from segeval.errors import InputError
from segeval.formats.base import Raster
from segeval.geo.grid import Grid, WindowIndex
from segeval.inputs.decoder import Decoder
from segeval.inputs.placement import Placement
from segeval.inputs.spec import Source
from segeval.model.layout import Image


@dataclass(frozen=True, eq=False)
class Layer:
    """A raster, how it is decoded, where it came from, and how it lies on the scene's grid."""

    raster: Raster
    decoder: Decoder
    source: Source
    placement: Placement = Placement()


@dataclass(frozen=True)
class Scene:
    """Everything that is read together. The first layer, the reference if any, sets the grid.

    Attributes:
        later: The grids of later scenes of the same mosaic, which count the ground that they share.
        erode: How near to an edge of the reference a pixel is left out.
        stacked: How many images of one shape it holds, one below the other.
    """

    image: Image
    layers: tuple[Layer, ...] = ()
    later: tuple[Grid, ...] = ()
    erode: float | None = None
    stacked: int = 1

    @cached_property
    def files(self) -> WindowIndex | None:
        """Where the files lie, if it is a mosaic."""
        return WindowIndex([window for _, window in self.image.files]) if self.image.files else None

    def with_layer(self, layer: Layer) -> "Scene":
        return Scene(self.image, (*self.layers, layer), self.later, self.erode, self.stacked)

    def with_role(self, role: str) -> list[Layer]:
        return [layer for layer in self.layers if layer.decoder.role == role]

    @property
    def reference(self) -> Layer:
        return self.with_role("reference")[0]

    @property
    def predicted(self) -> list[Layer]:
        return self.with_role("predicted")

    @property
    def zones(self) -> Layer | None:
        return next(iter(self.with_role("zones")), None)

    @property
    def mask(self) -> Layer | None:
        return next(iter(self.with_role("mask")), None)

    @property
    def name(self) -> str:
        """What messages call the raster that sets the grid."""
        return self.layers[0].raster.name

    def changed_error(self) -> InputError:
        names = " or ".join(layer.raster.name for layer in (self.reference, *self.predicted))
        return InputError(f"{names} has changed since it was counted.")
