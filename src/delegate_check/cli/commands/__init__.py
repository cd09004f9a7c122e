"""One module a command. Each has a `command`, which returns the exit code."""
