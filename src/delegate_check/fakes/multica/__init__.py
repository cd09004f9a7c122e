"""Multica's issue API as a state machine. docs/reference/fake-multica.md says how far it can be trusted."""

from .board import Board
from .records import CATEGORIES, AgentRun, Attachment, Comment, Issue
from .server import FakeMultica

__all__ = ["CATEGORIES", "AgentRun", "Attachment", "Board", "Comment", "FakeMultica", "Issue"]
