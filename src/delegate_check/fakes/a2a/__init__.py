"""A fake A2A 1.0 server, modelled on the official Python one. Its agent does only what a scenario tells it to."""

from .server import FakeA2A as FakeA2A
