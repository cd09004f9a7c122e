"""The coding agents that talk with their caller in JSON-RPC."""
