"""What `codex exec` and `opencode run` print in the place of each event when JSON was not asked for.

Standard output is as the real programs print it, to a pipe. Standard error lacks their banners and colours.
"""

from typing import Any

from delegate_check.harness.programs import Invocation


class CodexText:
    """Only a completed turn's last message goes to standard output."""

    def __init__(self, invocation: Invocation) -> None:
        self.invocation = invocation
        self.last_message: str | None = None

    def print(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "thread.started", "thread_id": thread_id}:
                self._log(f"session id: {thread_id}")
            case {"item": {"type": "agent_message", "text": text}}:
                self.last_message = text
                self._log(f"codex\n{text}")
            case {"item": {"type": "error", "message": message}}:
                self._log(f"warning: {message}")
            case {"type": "item.started", "item": {"command": command}}:
                self._log(f"exec\n{command}")
            case {"item": {"aggregated_output": output, "exit_code": code}}:
                self._log(f" {f'exited {code}' if code else 'succeeded'} in 0ms:\n{output}")
            case {"type": "error", "message": message} | {"error": {"message": message}}:
                self._log(f"ERROR: {message}")
            case {"type": "turn.completed"} if self.last_message is not None:
                self.invocation.write_stdout(_line(self.last_message))

    def _log(self, text: str) -> None:
        self.invocation.write_stderr(_line(text))


def print_opencode_text(invocation: Invocation, event: dict[str, Any]) -> None:
    """Every message goes to standard output, notes too."""
    match event:
        case {"type": "text", "part": {"text": text}} if text.strip():
            invocation.write_stdout(_line(text.strip()))
        case {"type": "reasoning", "part": {"text": text}}:
            invocation.write_stdout(_line(f"Thinking: {text.strip()}"))
        case {"part": {"state": {"input": {"command": command}, "output": output}}}:
            invocation.write_stderr(_line(f"$ {command}\n{output}"))
        case {"error": {"data": {"message": message}}}:
            invocation.write_stderr(_line(f"Error: {message}"))


def _line(text: str) -> bytes:
    return f"{text}\n".encode(errors="replace")
