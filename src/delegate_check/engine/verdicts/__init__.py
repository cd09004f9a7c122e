"""Runs the scenarios of claims, and decides from what was observed whether each claim passed."""
