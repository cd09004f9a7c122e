"""The `host` suite, and what it shares with the `sync` suite: the port, the databases and the crash points."""
