"""What the public functions share: where a scan runs, and its progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from segeval.options.reading import Running
from segeval.scan.execution import Execution


@contextmanager
def running(label: str, options: Running) -> Iterator[Execution]:
    with progress_bar(label, shown=options["progress"]) as advance:
        yield Execution(options["workers"], options["scheduler"], advance)


@contextmanager
def progress_bar(label: str, *, shown: bool) -> Iterator[Callable[[float, float], None]]:
    """Yield a function that takes the steps done and the steps in all."""
    if not shown:
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
