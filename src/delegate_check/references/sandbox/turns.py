"""Sessions and their turns, kept as a JSON file for each session so that they outlive the process."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass
class Outcome:
    """How a turn ended. It never changes afterwards."""

    status: str
    """`completed`, `failed` or `cancelled`."""
    text: str | None = None
    error_code: str | None = None
    thread_id: str | None = None
    usage: dict[str, int] = field(default_factory=dict)
    reason: str | None = None
    """Why it failed, in the CLI's words."""


@dataclass
class Turn:
    id: str
    prompt: str
    started_at: float | None = None
    """Unset until the sandbox has confirmed the start."""
    outcome: Outcome | None = None


@dataclass
class Session:
    id: str
    turns: list[Turn]

    def before(self, turn: Turn) -> list[Outcome]:
        earlier = self.turns[: [known.id for known in self.turns].index(turn.id)]
        return [known.outcome for known in earlier if known.outcome]

    def thread_before(self, turn: Turn) -> str | None:
        """The CLI's thread that `turn` continues."""
        return next((outcome.thread_id for outcome in self.before(turn) if outcome.thread_id), None)


class SessionStore:
    """Stores sessions in files, for one process at a time. A host with several workers would use its database."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def load(self, session_id: str) -> Session | None:
        try:
            turns = json.loads(self._path(session_id).read_bytes())
        except FileNotFoundError:
            return None
        return Session(
            session_id, [Turn(**{**turn, "outcome": turn["outcome"] and Outcome(**turn["outcome"])}) for turn in turns]
        )

    def save(self, session_id: str, turn: Turn) -> Session:
        """Add a turn, or fill in its missing fields. Known fields are kept, so a slow call cannot overwrite them."""
        session = self.load(session_id) or Session(session_id, [])
        known = next((known for known in session.turns if known.id == turn.id), None)
        if known:
            known.started_at, known.outcome = known.started_at or turn.started_at, known.outcome or turn.outcome
        else:
            session.turns.append(turn)
        self.directory.mkdir(parents=True, exist_ok=True)
        draft = self._path(session_id).with_suffix(".draft")
        draft.write_text(json.dumps([asdict(turn) for turn in session.turns]))
        draft.replace(self._path(session_id))
        return session

    def forget(self, session_id: str) -> None:
        self._path(session_id).unlink(missing_ok=True)

    def _path(self, session_id: str) -> Path:
        return self.directory / f"{digest(session_id)}.json"


def digest(*names: str) -> str:
    """Return a name that is safe in a path or a command, whatever characters the caller's ids contain."""
    return hashlib.sha256(json.dumps(names).encode()).hexdigest()[:24]
