"""Everything that follows from counts. Nothing here reads a file or a pixel."""

# Importing these enters their metrics in `METRICS`.
from segeval.stats import curves, formulas  # noqa: F401
