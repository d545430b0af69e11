"""Bytes as text."""

import math
from typing import TYPE_CHECKING

from segeval.notes import Note

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch


def decode(data: bytes, name: str, notes: list[Note]) -> "CharsetMatch | None":
    """The text that a file holds and its encoding, or None if it holds no text."""
    from charset_normalizer import from_bytes

    # Tables are too short to be judged by their language, which garbles even sound UTF-8. A sample
    # of one byte leaves only the test of whether the bytes are valid, with UTF-8 first.
    text = from_bytes(
        data,
        cp_isolation=["utf_16", "utf_16_le"] if b"\0" in data else ["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if text and text.encoding == "cp1252":
        finding = "is not in Unicode, and is read as Windows-1252."
        remedy = "If its names look wrong, save it as UTF-8."
        notes.append(Note("encoding", finding, remedy, (name,)))
    return text
