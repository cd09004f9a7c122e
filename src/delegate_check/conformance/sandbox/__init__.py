"""Executors that run codex, opencode or Claude Code."""

ORDER = 3
