"""Multica's issue API as a state machine. docs/fake-multica.md says how far it can be trusted."""

from .board import Board
from .records import CATEGORIES, Comment, Issue, Run
from .server import FakeMultica

__all__ = ["CATEGORIES", "Board", "Comment", "FakeMultica", "Issue", "Run"]
