"""The import of Multica issues as topics. It uses the port, the databases and the steps of the `host` suite."""

ORDER = 6
EXTRA = "host"
