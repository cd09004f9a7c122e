"""A model that plays a list of replies, on any wire protocol. A plain string is an answer."""

import asyncio
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from random import Random
from typing import Any

from delegate_check.fakes.model.dialogue import Prompt, Reply, ToolCall
from delegate_check.fakes.model.server import ModelServer, cut_short, error_response, failing_stream, reply_response
from delegate_check.fakes.mounts.mount import UsersClock
from delegate_check.harness.service import Chunk, Request, Response

_SHELL_TOOLS = {"exec_command": "cmd", "Bash": "command", "bash": "command"}


@dataclass
class Say:
    """With `run` or `call`, the text is a note on the way, and the agent asks for the next reply."""

    text: str = ""
    run: str = ""
    call: tuple[str, dict[str, Any]] | None = None
    token_limit: bool = False
    after_seconds: float = 0


@dataclass
class Error:
    """It is also the reply to every later request."""

    status: int = 400
    message: str = "REASON"
    in_stream: bool = False


@dataclass
class Broken:
    """Half of the reply, and then the connection drops or, if `clean`, the body ends."""

    text: str = "HALF of an answer"
    clean: bool = False


class Silence:
    """No reply. That is also what a request after the last reply gets."""


class Page:
    """What a proxy may put in the reply's place: HTML, with the status 200."""


Played = str | Say | Error | Broken | Silence | Page


class PlayedModel(ModelServer):
    def __init__(self, replies: list[Played], *, serves_an_agent: bool, sub_agents: Mapping[str, str] = {}) -> None:
        super().__init__(UsersClock(), Random(0))
        self.replies, self.serves_an_agent = list(replies), serves_an_agent
        self.sub_agents = sub_agents
        """The answer to each task that the agent hands to a sub-agent."""
        self.prompts: list[Prompt] = []

    async def answer(self, prompt: Prompt, request: Request) -> Response:
        if self.serves_an_agent and not prompt.tools:  # An agent also asks for titles and the like.
            return reply_response(prompt, self._reply(prompt, Say("A title")))
        if answer := self.sub_agents.get(prompt.messages[-1].text):
            return reply_response(prompt, self._reply(prompt, Say(answer)))
        self.prompts.append(prompt)
        match played := self.replies.pop(0) if self.replies else Silence():
            case Silence():
                return await asyncio.Future()
            case Page():
                return Response(200, headers=[("Content-Type", "text/html")], body=b"<html>Sign in</html>")
            case Error(status, message, in_stream):
                self.replies = [played]
                if in_stream:
                    return failing_stream(prompt, self._reply(prompt, Say(Broken.text)), status, message)
                return error_response(prompt.protocol, status, message)
            case Broken(text, clean):
                return cut_short(reply_response(prompt, self._reply(prompt, Say(text))), clean=clean)
        said = played if isinstance(played, Say) else Say(played)
        await asyncio.sleep(said.after_seconds)
        response = reply_response(prompt, self._reply(prompt, said))
        if said.call and "/" in said.call[0]:  # codex offers some tools in a namespace.
            old, new = f'"name": "{said.call[0]}"', '"namespace": "{}", "name": "{}"'.format(*said.call[0].split("/"))
            response.chunks = [Chunk(chunk.data.replace(old.encode(), new.encode())) for chunk in response.chunks]
        return response

    def _reply(self, prompt: Prompt, said: Say) -> Reply:
        number, call = len(self.prompts), said.call
        if said.run:
            tool = next(name for name in _SHELL_TOOLS if name in prompt.tools)
            call = tool, {_SHELL_TOOLS[tool]: said.run} | ({"description": "A step."} if tool == "bash" else {})
        calls = (ToolCall(f"call_{number}", call[0], json.dumps(call[1])),) if call else ()
        return Reply(str(number), int(time.time()), 100, 10, said.text, calls, said.token_limit)
