"""Subjects that are one call: a function, or a whole program, that returns when the work has ended."""

ORDER = 0
