"""Executors that delegate to an A2A agent."""

ORDER = 3
