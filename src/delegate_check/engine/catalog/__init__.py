"""Finds suites, backends and subjects by their names."""
