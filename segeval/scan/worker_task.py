"""One task as a thread or a worker gets it."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Generic, TypeVar

from segeval.formats.base import Raster
from segeval.formats.gdal.settings import GdalSettings, gdal_settings
from segeval.scan.tasks import Task

Result = TypeVar("Result")
Work = Callable[[Task, Callable[[], None]], Result]  # calls its second argument at each window
Finished = Callable[[int, Result], None]  # takes a task's number and its result


@dataclass(frozen=True)
class WorkerTask(Generic[Result]):
    """All that a worker needs to do one task."""

    work: Work[Result]
    task: Task
    settings: GdalSettings | None

    def run(self, check_stopped: Callable[[], None] = lambda: None) -> Result:
        with gdal_settings(self.settings) if self.settings else nullcontext():
            return self.work(self.task, check_stopped)


def rasters_of(task: Task) -> Iterator[Raster]:
    return (layer.raster for windows in task for layer in windows.scene.layers)
