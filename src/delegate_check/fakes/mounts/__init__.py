"""Puts fakes where code under test looks for the real things: on a port, behind respx, or on PATH."""
