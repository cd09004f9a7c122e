"""Executors whose backend is Multica."""

ORDER = 2
