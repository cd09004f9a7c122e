// Runs the agent runtime that `delegate-check run` checks. Put your own in at the two marks.
/// <reference path="./delegate-check.d.ts" />

import { type AgentSettings, type Case, subagents } from "delegate-check";

export default subagents(
  // 1. Say what it promises, and how a model asks it for a child. `delegate-check claims` lists the other promises.
  {
    promises: ["result-returns", "scope-narrows", "approval-inherited", "failure-isolated", "depth-bounded"],
    limits: { depth: 1 },
    delegate: { tool: "delegate", arguments: { agent: "{agent}", task: "{task}" } },
  },
  // 2. Build the parent as your application does. Pass the children on as they are: narrowing them is its job.
  (given, { signal }) => runAgent(given, given.parent, given.prompt, signal),
);

/** A small runtime, to be replaced by yours. */
async function runAgent(given: Case, agent: AgentSettings, task: string, signal: AbortSignal): Promise<string> {
  const { parent } = given;
  const held = parent.tools.filter((name) => name in given.tools && (agent.tools?.includes(name) ?? true));
  const offered = agent === parent ? [...held, "delegate"] : held;
  const messages: object[] = [
    { role: "system", content: agent.instructions },
    { role: "user", content: task },
  ];

  async function use(name: string, args: Record<"path" | "agent" | "task", string>): Promise<string> {
    if (!offered.includes(name)) return "There is no such tool.";
    if (name === "delegate") return runAgent(given, given.children[args.agent]!, args.task, signal);
    if (parent.gated.includes(name) && !parent.autoApprove && !given.approve(name, args)) return "Refused.";
    return given.tools[name]!(args.path);
  }

  while (true) {
    const tools = offered.map((name) => ({ type: "function", function: { name, parameters: { type: "object" } } }));
    const response = await fetch(`${given.modelUrl}/v1/chat/completions`, {
      method: "POST",
      headers: { Authorization: `Bearer ${given.token}`, "Content-Type": "application/json" },
      body: JSON.stringify({ model: agent.model ?? parent.model, messages, tools: tools.length ? tools : undefined }),
      signal,
    });
    if (!response.ok) throw new Error(`The model answered ${response.status}.`);
    const { message } = ((await response.json()) as any).choices[0];
    if (!message.tool_calls?.length) return message.content ?? "";
    messages.push(message);
    for (const { id, function: call } of message.tool_calls) {
      const result = (async () => use(call.name, JSON.parse(call.arguments)))();
      messages.push({ role: "tool", tool_call_id: id, content: await result.catch((error) => `Failed: ${error}`) });
    }
  }
}
