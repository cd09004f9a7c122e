"""Fake codex and opencode, and a fake All-in-One Sandbox to run them in. Only the sandbox needs tree-sitter."""
