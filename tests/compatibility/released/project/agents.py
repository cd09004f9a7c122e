"""A sub-agent runtime that gives the parent only a note in place of its child's answer."""

from dataclasses import replace

from delegate_check import subagents
from delegate_check.references.subagents import Agent, ChatClient, Context, InheritingRuntime, Limits


class Terse(Agent):
    async def run(self, *arguments, **named):
        await super().run(*arguments, **named)
        return "Done."


@subagents(promises=["result-returns"])
async def subject(case):
    context = Context(model=case.parent.model or "", instructions=case.parent.instructions)
    runtime = InheritingRuntime(
        ChatClient(f"{case.model_url}/v1", case.token),
        load_tools=list,
        approve=case.approve,
        definitions=case.children,
        limits=Limits(),
        build_agent=Terse,
    )
    return await runtime.build(replace(context, children=tuple(case.parent.children))).run(case.prompt)
