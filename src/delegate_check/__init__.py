"""Deterministic simulation and conformance checks for agent delegation."""
