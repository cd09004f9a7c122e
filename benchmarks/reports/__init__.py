"""Faults from public bug reports, one module for each round."""
