"""A sub-agent runtime, with two policies for what a child may do."""

from delegate_check.references.subagents.agent import Agent
from delegate_check.references.subagents.chat import ChatClient
from delegate_check.references.subagents.context import Context, Definition, Limits
from delegate_check.references.subagents.policies import InheritingRuntime, ReadOnlyRuntime
from delegate_check.references.subagents.runtime import Runtime
from delegate_check.references.subagents.tools import FileTools, Tool

__all__ = [
    "Agent",
    "ChatClient",
    "Context",
    "Definition",
    "FileTools",
    "InheritingRuntime",
    "Limits",
    "ReadOnlyRuntime",
    "Runtime",
    "Tool",
]
