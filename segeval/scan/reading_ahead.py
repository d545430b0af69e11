"""Each window of some scenes with its reader. Bytes on a server are asked for before their turn."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import groupby
from typing import Protocol, TypeVar

from segeval.formats.gdal.fetching import ByteRange, fetched_ahead
from segeval.geo.grid import Window
from segeval.inputs.placement import placed_ranges
from segeval.inputs.scene import Scene
from segeval.scan.findings import Findings
from segeval.scan.readers import SceneReader
from segeval.scan.tasks import Tuning


class Windows(Protocol):
    @property
    def scene(self) -> Scene: ...

    def __iter__(self) -> Iterator[Window]: ...


Group = TypeVar("Group", bound=Windows)


def each_window(
    groups: Sequence[Group], findings: Findings, tuning: Tuning, halo: int = 0
) -> Generator[tuple[Group, SceneReader, Window], None, None]:
    """Close it if it is not used up."""
    steps: Generator[tuple[int, Window], None, None] = (
        (number, window) for number, group in enumerate(groups) for window in group
    )
    ahead: dict[int, SceneReader] = {}  # only the last, which reads no more than its mask

    def ranges_of(step: tuple[int, Window]) -> Iterator[ByteRange]:
        number, core = step
        scene = groups[number].scene
        if number not in ahead:
            _close(ahead)
            ahead[number] = SceneReader(scene, Findings(), tuning)
        window = core.padded(halo + int(scene.erode or 0)).within(scene.image.grid.shape)
        for layer in ahead[number].layers_read(window):
            yield from placed_ranges(layer.raster, layer.placement, scene.image.grid, window)

    if any(group.scene.is_remote for group in groups):
        steps = fetched_ahead(steps, ranges_of)
    try:
        for number, own in groupby(steps, lambda step: step[0]):
            with closing(SceneReader(groups[number].scene, findings, tuning)) as reader:
                for _, window in own:
                    yield groups[number], reader, window
    finally:
        _close(ahead)
        steps.close()


def _close(readers: dict[int, SceneReader]) -> None:
    while readers:
        readers.popitem()[1].close()
