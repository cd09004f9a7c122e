"""The service that stores delegations. The `sync` suite shares its port, its databases and its steps."""

ORDER = 5
EXTRA = "host"
