"""The tables as the newest migration leaves them. Times are seconds since the Unix epoch."""

from sqlalchemy import JSON, Column, Double, Integer, MetaData, Table, Text

metadata = MetaData()

delegations = Table(
    "delegation_records",
    metadata,
    Column("operation_id", Text, primary_key=True),
    Column("project_id", Text, nullable=False),
    Column("initiator_run_id", Text),
    Column("executor_key", Text, nullable=False),
    Column("task", Text, nullable=False),
    Column("request", JSON, nullable=False),
    Column("session_id", Text),
    Column("turn_id", Text),
    Column("external_ref", Text),
    Column("external_url", Text),
    Column("dispatch_state", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("retry_at", Double),
    Column("remote_status", Text),
    Column("remote_status_at", Double),
    Column("result", JSON(none_as_null=True)),
    Column("artifact_path", Text),
    Column("owner_token", Text),
    Column("lease_expires_at", Double),
    Column("error_code", Text),
    Column("created_at", Double, nullable=False),
)

cursors = Table(
    "delegation_cursors",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("project_id", Text, primary_key=True),
    Column("value", Text),
    Column("resume", JSON(none_as_null=True)),
    Column("owner_token", Text),
    Column("lease_expires_at", Double),
    Column("error_code", Text),
    Column("error", Text),
)

topics = Table(
    "delegation_topics",
    metadata,
    Column("project_id", Text, primary_key=True),
    Column("channel", Text, primary_key=True),
    Column("external_id", Text, primary_key=True),
    Column("title", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("url", Text),
    Column("review_state", Text, nullable=False),
)

logins = Table(
    "delegation_logins",
    metadata,
    Column("token_sha256", Text, primary_key=True),
    Column("user_id", Text, nullable=False),
)

members = Table(
    "delegation_members",
    metadata,
    Column("project_id", Text, primary_key=True),
    Column("user_id", Text, primary_key=True),
)

runs = Table(
    "delegation_runs",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("project_id", Text, nullable=False),
    Column("parent_run_id", Text),
)
