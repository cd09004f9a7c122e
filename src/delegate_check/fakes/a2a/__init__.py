"""An A2A 1.0 server, after the official Python one, whose agent waits to be told what to do."""

from .server import FakeA2A as FakeA2A
