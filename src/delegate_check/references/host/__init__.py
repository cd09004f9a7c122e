"""A host that keeps the whole contract: durable delegation, leases, HTTP routes, agent tools and inbound sync."""

from delegate_check.references.host.application import ReferenceHost
from delegate_check.references.host.board import MulticaBoard
from delegate_check.references.host.directory import Run

__all__ = ["MulticaBoard", "ReferenceHost", "Run"]
