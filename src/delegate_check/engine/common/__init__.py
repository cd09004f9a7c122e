"""Building blocks that the conformance suites share."""
