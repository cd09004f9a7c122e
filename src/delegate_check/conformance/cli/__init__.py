"""Subjects that start a coding agent themselves, as a child process."""

ORDER = 4
