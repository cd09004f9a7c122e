"""Subjects, suites of claims, verdicts and the gate."""
