"""Makes outside text safe to store: without secrets, and without characters that PostgreSQL or UTF-8 refuses."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class Scrubber:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = sorted(filter(None, secrets), key=len, reverse=True)

    def text(self, value: str) -> str:
        for secret in self._secrets:
            value = value.replace(secret, "[redacted]")
        return UNSTORABLE.sub("\ufffd", value)

    def value(self, value: Any) -> Any:
        """A copy that JSON can hold, with every string scrubbed."""
        if isinstance(value, float) and not math.isfinite(value):
            return None
        if value is None or isinstance(value, int | float):
            return value
        if isinstance(value, Mapping):
            return {self.text(str(key)): self.value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        return self.text(str(value))
