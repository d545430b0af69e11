"""What a race should show."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.markdown import verdict


@dataclass(frozen=True)
class Target:
    """A limit on `measure(segeval's result, the rival's)`, shown in the rival's row."""

    rival: str
    measure: Callable
    limit: float
    what: str
    at_least: bool = False

    def judge(self, ours, theirs):
        value = self.measure(ours, theirs)
        met = value >= self.limit if self.at_least else value <= self.limit
        shown = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        wanted = f"{'≥' if self.at_least else '≤'} {self.limit:,g}"
        return f"{shown} {self.what}, target {wanted}: {verdict(met)}"


def faster_than(rival, times):
    return Target(rival, lambda a, b: b.seconds / a.seconds, times, "× as fast", at_least=True)


def time_within(rival, times):
    return Target(rival, lambda a, b: a.seconds / b.seconds, times, "× its time")


def memory_within(rival, times):
    return Target(rival, lambda a, b: a.peak / b.peak, times, "× its memory")


def pixels_within(rival, pixels):
    return Target(rival, lambda _, b: b.distance, pixels, "pixels apart")


def peak_under(megabytes):
    return Target("segeval", lambda a, _: a.peak / 1e6, megabytes, "MB")
