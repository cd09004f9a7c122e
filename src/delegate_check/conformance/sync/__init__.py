"""The `sync` suite, for a service that imports Multica issues as topics.

It uses the port, the databases and the steps of the `host` suite.
"""

ORDER = 6
EXTRA = "host"
