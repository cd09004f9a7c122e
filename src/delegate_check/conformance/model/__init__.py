"""Executors whose worker is an agent on a language model."""

ORDER = 4
