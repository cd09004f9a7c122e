"""Observations in, rows out."""
