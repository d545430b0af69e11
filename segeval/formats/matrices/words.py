"""Words that tell what a row or a column of a matrix is. Most margins are known by sums too."""

import re
from typing import Literal

from segeval.formats.tables.sheets import plain

Side = Literal["reference", "predicted"]

_TOTAL = re.compile(
    r"(row|col|column|grand|map|reference|predicted|classified|zeilen|spalten)?"
    r"(totals?|totale|totaal|sum(s|a|me|ma)?|som(a|me|ma)|gesamt(ergebnis)?|razem|toplam|jumlah"
    r"|итого|всего|[合总總][计計])(samples|pixels|général|general|geral)?"
)
_SCORE = re.compile(
    r"accura|^(user|producer|overall)|^([upo]a|acc)$|kappa|precision|recall|omission|commission"
    r"|^error|sensitiv|specific|^(f1|iou|dice|support|wi?|weight|area|id|code)(score|ha|km2)?$"
)
_REFERENCE = re.compile(r"\b(ref|r[ée]f[ée]ren\w+|true|truth|actual|observ\w+|gt|valid\w+|gold)\b")
_PREDICTED = re.compile(r"\b(pred\w*|classifi\w+|map|mapped|produced|estimated|output)\b")


def is_total(name: str) -> bool:
    return bool(_TOTAL.fullmatch(plain(name)))


def is_score(name: str) -> bool:
    return bool(_SCORE.search(plain(name)))


def side_of(*texts: str) -> Side | None:
    """The side that these words name, if they name just one."""
    words = re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", " ".join(texts)).casefold()
    is_reference, is_predicted = bool(_REFERENCE.search(words)), bool(_PREDICTED.search(words))
    if is_reference == is_predicted:
        return None
    return "reference" if is_reference else "predicted"
