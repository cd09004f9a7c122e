"""Executors that run codex or opencode in an All-in-One Sandbox."""

from delegate_check.references.sandbox.codex import CodexExecutor
from delegate_check.references.sandbox.opencode import OpencodeExecutor

__all__ = ["CodexExecutor", "OpencodeExecutor"]
