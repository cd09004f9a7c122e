"""Checks against a real Multica. Every request to it passes through `Gateway`, which holds the safety rules."""
