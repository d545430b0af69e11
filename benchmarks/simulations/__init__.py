"""Seeded simulations, each against a truth that segeval had no part in."""
