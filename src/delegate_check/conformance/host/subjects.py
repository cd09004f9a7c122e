"""The reference host as a subject: on SQLite, or with --postgres on PostgreSQL."""

from .reference_port import reference_host

reference = reference_host("reference")
