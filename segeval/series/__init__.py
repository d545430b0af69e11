"""The dates of a map: their names, the steps between them, and the series as a whole."""
