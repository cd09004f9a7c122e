"""The wire protocols, one a module."""
