"""Checks against a real Multica. Every request to it passes through `MulticaGateway`, which holds the safety rules."""

from delegate_check.engine.common.live.service import LiveService

from ..backend import MULTICA
from .gateway import MulticaGateway
from .playable import playable_live
from .real_multica import RealMultica
from .settings import WIRE, MulticaSettings, read_multica

LIVE = LiveService(
    MULTICA,
    WIRE,
    read_multica,
    lambda send, flags, variables: MulticaGateway(send, MulticaSettings.read(flags, variables)),
    RealMultica,
    playable_live,
)
