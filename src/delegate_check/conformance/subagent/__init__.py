"""Runtimes that start child agents."""

ORDER = 7
