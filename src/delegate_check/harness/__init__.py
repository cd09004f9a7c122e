"""Runs any code under a virtual or a real clock, behind a network that can fail."""
