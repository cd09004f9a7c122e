"""The suites of claims, a folder each."""
