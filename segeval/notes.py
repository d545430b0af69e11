"""Notes: what deserves a look about the inputs or a result. They are data until they are shown."""

import inspect
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from segeval.errors import SegevalWarning
from segeval.paths import without_home, without_secrets
from segeval.text import distinct, listing, plural

_PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep
_QUIET = ContextVar("quiet", default=False)


class Note(NamedTuple):
    """One thing that deserves a look.

    Attributes:
        kind: What it is about, for code to tell notes apart by.
        text: Whole sentences or, if there are `files`, the rest of one that starts with them.
        remedy: A sentence that names the option that mends it.
        scope: The map or the units that it holds for, if not for all.
        pixels: The number that stands for "{pixels}" in the text. It adds up when counts do.
    """

    kind: str
    text: str
    remedy: str = ""
    files: tuple[str, ...] = ()
    scope: str = ""
    pixels: int = 0

    def __str__(self) -> str:
        others = f"The same goes for {listing(self.files[1:], 3)}." if self.files[1:] else ""
        text = (
            self.text.replace("{pixels}", plural(self.pixels, "pixel"))
            if self.pixels
            else self.text
        )
        parts = self.scope and f"{self.scope}:", *self.files[:1], text, others, self.remedy
        return without_home(without_secrets(" ".join(filter(None, parts))))


def one_of_each_kind(notes: Iterable[Note]) -> list[Note]:
    """Merge notes on single files, so that each kind is said once for all its files."""
    by_kind: dict[str, list[Note]] = {}
    for note in notes:
        by_kind.setdefault(note.kind, []).append(note)
    return [
        alike[0]._replace(files=distinct(file for note in alike for file in note.files))
        for alike in by_kind.values()
    ]


def as_texts(notes: Iterable[Note | str]) -> tuple[str, ...]:
    """The notes as users see them, each only once."""
    return distinct(map(str, notes))


def warn(notes: Iterable[Note | str]) -> None:
    """Issue notes as warnings that point at the caller's own line."""
    level = 1
    frame = inspect.currentframe()
    while frame and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    for text in () if _QUIET.get() else as_texts(notes):
        warnings.warn(text, SegevalWarning, stacklevel=level)


@contextmanager
def without_notes() -> Iterator[None]:
    """Issue no warnings for an analysis whose notes are shown in another way."""
    token = _QUIET.set(True)
    try:
        yield
    finally:
        _QUIET.reset(token)
