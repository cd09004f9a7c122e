"""The `matrix` command: decides the rows of a user's own evidence matrix from our evidence and their tests."""
