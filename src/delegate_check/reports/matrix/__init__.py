"""Renders the user's own matrix on a terminal, and as matrix.md, matrix.html and matrix.json."""
