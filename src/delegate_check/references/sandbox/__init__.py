"""Executors that run codex, opencode or Claude Code in an All-in-One Sandbox."""

from delegate_check.references.sandbox.claude import ClaudeExecutor
from delegate_check.references.sandbox.codex import CodexExecutor
from delegate_check.references.sandbox.opencode import OpencodeExecutor

__all__ = ["ClaudeExecutor", "CodexExecutor", "OpencodeExecutor"]
