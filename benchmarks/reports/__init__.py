"""Faults from public bug reports, planted in the references."""
