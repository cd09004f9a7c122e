"""The user's own matrix: rows in their words, decided by evidence and tests, with negative cases that are proved."""
