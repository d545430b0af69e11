"""Doubts about what the inputs mean, from a finished scan and a second look at the files."""
