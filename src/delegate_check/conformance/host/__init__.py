"""The `host` suite, for a service that stores delegations and calls executors.

The `sync` suite shares its port (the object through which we call the service), its databases and its steps.
"""

ORDER = 5
EXTRA = "host"
