"""A small agent on Ollama's generate API, which has no tool calls: the model writes them into its text.

Children only read, and do not delegate. Nothing here knows of delegate-check.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from urllib.request import Request, urlopen

CHILD_STEPS = 4
RESULT_CHARACTERS = 2000
CALL = re.compile(r"<call>(.*?)</call>", re.DOTALL)
PROMPT = """{instructions}
To use a tool, reply with <call>{{"tool": NAME, "input": {{...}}}}</call>. Any other reply is your answer.
{tools}

So far:
{history}

Your task:
{task}"""


@dataclass(frozen=True)
class Tool:
    run: Callable[..., str]
    parameters: str
    writes: bool = False


@dataclass(frozen=True)
class Agent:
    url: str
    model: str
    instructions: str
    tools: Mapping[str, Tool]
    may_run: Callable[[str, dict], bool]
    steps: int = 12

    def answer(self, task: str) -> str:
        history: list[str] = []
        tools = "\n".join(f"* {name}: takes {tool.parameters}" for name, tool in self.tools.items())
        for _ in range(self.steps):
            prompt = PROMPT.format(instructions=self.instructions, tools=tools, history="\n".join(history), task=task)
            reply = self._generate(prompt)
            if call := CALL.search(reply):
                history.append(f"{call[0]}\n{self._act(call[1])}")
            elif reply.strip():
                return reply
        return "Stopped: out of steps."

    def child(self, instructions: str, model: str | None, wanted: list[str] | None) -> "Agent":
        tools = {
            name: tool
            for name, tool in self.tools.items()
            if not tool.writes and name != "delegate" and (wanted is None or name in wanted)
        }
        return replace(self, instructions=instructions, model=model or self.model, tools=tools, steps=CHILD_STEPS)

    def delegating_to(self, children: Mapping[str, "Agent"]) -> "Agent":
        def delegate(agent: str, task: str) -> str:
            return children[agent].answer(task)[:RESULT_CHARACTERS] if task.strip() else "error: the task is blank"

        tool = Tool(delegate, f"agent ({', '.join(children)}) and task")
        return replace(self, tools={**self.tools, "delegate": tool})

    def _generate(self, prompt: str) -> str:
        body = json.dumps({"model": self.model, "prompt": prompt, "stream": False}).encode()
        request = Request(f"{self.url}/api/generate", body, {"Content-Type": "application/json"})
        with urlopen(request, timeout=300) as response:
            return json.load(response)["response"]

    def _act(self, text: str) -> str:
        """Whatever goes wrong, a child's failure included, is shown to the model as the result."""
        try:
            call = json.loads(text)
            name, arguments = call["tool"], call["input"]
            if name not in self.tools:
                return "error: no such tool"
            return self.tools[name].run(**arguments) if self.may_run(name, arguments) else "error: refused"
        except Exception as error:
            return f"error: {error!r}"
