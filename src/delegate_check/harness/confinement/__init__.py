"""Keeps a subject away from the user's variables, files, servers and processes."""
