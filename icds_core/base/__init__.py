"""Errors, keys, settings and progress: what every other package uses."""
