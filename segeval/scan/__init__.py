"""Turning pixels into counts."""
