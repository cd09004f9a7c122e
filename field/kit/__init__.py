"""What the reproductions share. Each `on_…` makes one call of a program's subject as ordinary code, in real time.

Of delegate-check, only the HTTP side of the scripted model and the real CLIs' scratch settings are used.
"""

from .backends import on_a2a, on_cli, on_model, on_stub
from .calling import Outcome
from .model import Broken, Error, Page, Say, Silence

__all__ = ["Broken", "Error", "Outcome", "Page", "Say", "Silence", "on_a2a", "on_cli", "on_model", "on_stub"]
