"""Any DelegatedExecutor, on any backend."""

ORDER = 1
