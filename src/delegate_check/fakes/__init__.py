"""Backends as state machines. A fake does no I/O."""
