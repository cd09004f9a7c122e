"""Puts fakes where code under test looks for the real things."""
