"""One whole round in a real sandbox. Every request to it passes through `SandboxGateway`, which holds the rules."""

from delegate_check.engine.common.live.service import LiveService

from ..backend import SANDBOX
from .gateway import WIRE, SandboxGateway, read_sandbox
from .round import RealSandbox, playable_live

LIVE = LiveService(SANDBOX, WIRE, read_sandbox, SandboxGateway, RealSandbox, playable_live, ("sandbox.real-round",))
