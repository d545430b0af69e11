"""Columns whose headings suggest that they say how another tool drew its points."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from segeval.formats.tables.sheets import plain

STRATUM, WEIGHT, CLUSTER = "--strata-field", "--weight-field", "--cluster-field"
NO_COLUMN = "none"  # for one of those options, says that no column holds it

_OWNER = "(?:sample|sampling|design|survey|point|map|area|final|pl)?"
_SUFFIX = "(?:id|no|num|number|code|name|class|label)?"
_PROBABILITY = "(?:incl|inclusion|sampling|selection)prob(?:ability)?"
_HEADINGS = {
    STRATUM: f"{_OWNER}(?:strat|stratum|strata|strate|estrato){_SUFFIX}",
    WEIGHT: f"{_OWNER}(?:weights?|wgt|wt)|{_PROBABILITY}",
    CLUSTER: f"{_OWNER}(?:plot|cluster|chip|psu|transect){_SUFFIX}",
}


class DesignColumn(NamedTuple):
    """A column that no option names. Weights that cannot be read have no cells."""

    heading: str
    cells: list[Any]

    @property
    def holds_probabilities(self) -> bool:
        """Whether the file has chances of being drawn, of which the cells are the inverses."""
        return bool(re.fullmatch(_PROBABILITY, plain(self.heading)))


def design_headings(headings: Iterable[str]) -> list[tuple[str, str]]:
    """Each such heading, after the option that would use it."""
    return [
        (option, heading)
        for heading in headings
        for option, pattern in _HEADINGS.items()
        if re.fullmatch(pattern, plain(heading))
    ]
