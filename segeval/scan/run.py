"""The one loop over windows. It reads each window once, for any number of measurements."""

import math
import os
from collections.abc import Callable, Hashable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from typing import Any, Generic

from segeval.errors import FileError, SegevalError
from segeval.formats.gdal.stamps import check_unchanged
from segeval.inputs.scene import Scene
from segeval.scan.execution import Execution
from segeval.scan.findings import Findings
from segeval.scan.reading_ahead import each_window
from segeval.scan.scene_window import Measurement, Partial, SceneWindow
from segeval.scan.tasks import Task, Tuning, plan_tasks, stacked

Outcome = tuple[list[Any], Findings]

_MOST_COMMON_MULTIPLE = 1024
_FEWEST_THREADS = 4  # for which windows leave room in the budget


def run_scan(
    scenes: Sequence[Scene], measurements: Sequence[Measurement[Any]], execution: Execution
) -> Outcome:
    """Measure every window of these scenes. Return each measurement's merged result."""
    passes, results, findings = _passes(measurements), [], []
    for number, together in enumerate(passes):

        def progress(done: float, total: float, before: int = number) -> None:
            execution.progress(before * total + done, len(passes) * total)

        merged, found = _run_pass(scenes, together, replace(execution, progress=progress))
        results += merged
        findings.append(found)  # every pass meets the same
    return results, findings[0]


def _passes(measurements: Sequence[Measurement[Any]]) -> list[list[Measurement[Any]]]:
    """One pass serves all, unless a window that suits them all would be too large."""
    passes: list[list[Measurement[Any]]] = [[]]
    for each in measurements:
        together = _multiple([*passes[-1], each])
        if together > max(_MOST_COMMON_MULTIPLE, each.multiple, _multiple(passes[-1])):
            passes.append([])
        passes[-1].append(each)
    return passes


def _multiple(measurements: Sequence[Measurement[Any]]) -> int:
    return math.lcm(*(each.multiple for each in measurements))


def _run_pass(
    scenes: Sequence[Scene], measurements: Sequence[Measurement[Any]], execution: Execution
) -> Outcome:
    tuning = execution.tuning
    are_whole = any(each.needs_whole_images for each in measurements)
    if appetite := max(each.bytes_a_pixel for each in measurements):
        most = min(tuning.most_window_pixels, tuning.memory_budget // (_FEWEST_THREADS * appetite))
        tuning = replace(tuning, most_window_pixels=most)
    tasks = plan_tasks(scenes, tuning, _multiple(measurements), are_whole=are_whole)
    totals, findings = [_Total(each, tuning) for each in measurements], Findings()
    if appetite:
        largest = max(min(math.prod(own.shape), own.pixels) for task in tasks for own in task)
        execution = replace(
            execution, most_threads=max(tuning.memory_budget // (largest * appetite), 1)
        )

    def collect(outcome: Outcome) -> None:
        findings.absorb(outcome[1])
        for total, part in zip(totals, outcome[0], strict=True):
            total.add(part)

    stamps = [stamp for scene in scenes for layer in scene.layers for stamp in layer.raster.stamps]
    try:
        execution.run(_Scanner(tuple(measurements), tuning), tasks, collect)
    except FileError:
        # A file that was replaced under the scan may only seem to be damaged.
        check_unchanged(stamp for stamp in stamps if os.path.exists(stamp.path))
        raise
    check_unchanged(stamps)
    findings.on_files.update(execution.notes(tasks))
    return [total.merged() if len(tasks) > 1 else total.parts[0] for total in totals], findings


@dataclass(frozen=True)
class _Scanner:
    """The work of one task. All the tasks of a process share one cache of repeated windows."""

    measurements: tuple[Measurement[Any], ...]
    tuning: Tuning
    repeats: dict[Hashable, Any] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Scanner, (self.measurements, self.tuning)

    def __call__(self, task: Task, check_stopped: Callable[[], None]) -> Outcome:
        if all(each.takes_stacks for each in self.measurements):
            stacks = stacked(task, self.tuning, _multiple(self.measurements))
            # A stack cannot say which of its files is at fault, so then they are read one by one.
            with suppress(SegevalError):
                outcome = self._scan(stacks, check_stopped) if len(stacks) < len(task) else None
                if outcome and not outcome[1].name_files:
                    return outcome
        return self._scan(task, check_stopped)

    def _scan(self, task: Task, check_stopped: Callable[[], None]) -> Outcome:
        totals, findings = [_Total(each, self.tuning) for each in self.measurements], Findings()
        halos = {each.halo for each in self.measurements}
        with closing(each_window(task, findings, self.tuning, max(halos))) as steps:
            for windows, reader, core in steps:
                check_stopped()
                # Where one window had to be widened, the next mostly has to be too.
                widest = max(*halos, reader.widest_halo)
                window = SceneWindow(reader, core, widest, windows, self.repeats)
                by_halo = {halo: window.narrowed(halo) for halo in halos - {widest}}
                by_halo[widest] = window
                for total in totals:
                    total.add(total.measurement.measure(by_halo[total.measurement.halo]))
        return [total.merged() for total in totals], findings


class _Total(Generic[Partial]):
    """Results that are merged whenever their rows have doubled, which bounds time and memory."""

    def __init__(self, measurement: Measurement[Partial], tuning: Tuning) -> None:
        self.measurement, self.tuning = measurement, tuning
        self.parts: list[Partial] = []
        self.rows = self.merged_rows = 0

    def add(self, part: Partial) -> None:
        if self.rows > 2 * self.merged_rows + self.tuning.rows_between_merges:
            self.parts = [self.merged()]
            self.rows = self.merged_rows = len(self.parts[0])
        self.parts.append(part)
        self.rows += len(part)

    def merged(self) -> Partial:
        return self.measurement.merge(self.parts)
