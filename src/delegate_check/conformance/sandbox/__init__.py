"""Executors that run codex or opencode."""

ORDER = 3
EXTRA = "sandbox"
