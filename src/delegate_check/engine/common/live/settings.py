"""Which real server to use, and what the user allows there."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import httpx

from delegate_check.scenarios.documents import BadInput


@dataclass(frozen=True, kw_only=True)
class LiveFlags:
    max_requests: int
    allow_writes: bool = False
    agent: str | None = None
    issue: str | None = None

    def words(self) -> list[str]:
        """Return the flags as arguments, for the command that repeats a row."""
        named = {"--agent": self.agent, "--issue": self.issue}
        words = ["--live", "--allow-writes"] if self.allow_writes else ["--live"]
        return words + [word for flag, value in named.items() if value for word in (flag, value)]


@dataclass(frozen=True)
class Server:
    url: str
    token: str = field(repr=False)

    @property
    def origin(self) -> str:
        """The URL without its path, which may itself be a secret."""
        url = httpx.URL(self.url)
        return f"{url.scheme}://{url.netloc.decode()}"


def read_server(variables: Mapping[str, str], prefix: str, name: str, *also_required: str) -> Server:
    """Read the variables `{prefix}URL` and `{prefix}TOKEN`. Errors never repeat a value, which may be a token."""
    url_variable, token_variable = f"{prefix}URL", f"{prefix}TOKEN"
    if missing := [one for one in (url_variable, token_variable, *also_required) if not variables.get(one)]:
        raise BadInput(f"To reach a real {name}, set {', '.join(missing)}.")
    if not _is_base_url(variables[url_variable]):
        raise BadInput(f"{url_variable} must look like https://host or http://host:8080, with no login or query.")
    if not re.fullmatch(r"[!-~]+", variables[token_variable]):
        raise BadInput(f"{token_variable} must hold the token alone, with no `Bearer` and no spaces.")
    return Server(variables[url_variable].rstrip("/"), variables[token_variable])


def _is_base_url(text: str) -> bool:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        return False
    has_extras = bool(url.userinfo) or "?" in text or "#" in text
    return url.scheme in ("http", "https") and bool(url.host) and (url.port or 0) < 2**16 and not has_extras
