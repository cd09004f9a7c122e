// deepagents for JavaScript as its documentation shows it: each setting goes, unchanged, to the field that takes it.

import { Command, MemorySaver } from "@langchain/langgraph";
import { ChatOpenAI } from "@langchain/openai";
import { createDeepAgent, FilesystemBackend } from "deepagents";
import { subagents } from "delegate-check";
import { tool } from "langchain";
import { z } from "zod";

const options = {
  promises: [
    ...["result-returns", "isolated-state", "bounded-handoff", "model-selection", "scope-narrows", "*approval*"],
    ...["failure-isolated", "siblings-survive", "depth-bounded", "empty-task-refused", "one-child-per-call"],
    ...["files-confined", "permitted-calls-run", "cancel-stops-children", "no-false-success", "stall-times-out"],
  ],
  limits: { depth: 1, handoffCharacters: 0 },
  delegate: { tool: "task", arguments: { description: "{task}", subagent_type: "{agent}" } },
  readFile: { tool: "read_file", arguments: { file_path: "{path}" } },
  writeFile: { tool: "write_file", arguments: { file_path: "{path}", content: "{content}" } },
  env: { OPENAI_BASE_URL: "{model.url}/v1", OPENAI_API_KEY: "{model.token}" },
};

export default subagents(options, async (given, { signal }) => {
  const toolNamed = (name) =>
    tool(({ path }) => given.tools[name](path), { name, description: name, schema: z.object({ path: z.string() }) });

  const fields = ({ name, instructions, model, tools, gated, autoApprove }) => ({
    name,
    systemPrompt: instructions,
    model: model ? new ChatOpenAI({ model }) : undefined,
    tools: tools?.filter((name) => name in given.tools).map(toolNamed),
    interruptOn: gated.length ? Object.fromEntries(gated.map((name) => [name, !autoApprove])) : undefined,
  });

  const decide = ({ actionRequests }) => ({
    decisions: actionRequests.map(({ name, args }) => ({ type: given.approve(name, args) ? "approve" : "reject" })),
  });

  const agent = createDeepAgent({
    ...fields(given.parent),
    subagents: given.parent.children.map((name) => ({ description: name, ...fields(given.children[name]) })),
    backend: new FilesystemBackend({ rootDir: given.workspace, virtualMode: true }),
    checkpointer: new MemorySaver(),
  });
  const config = { configurable: { thread_id: "conversation" }, signal };
  let state = await agent.invoke({ messages: [{ role: "user", content: given.prompt }] }, config);
  while (state.__interrupt__?.length) {
    const resume = Object.fromEntries(state.__interrupt__.map(({ id, value }) => [id, decide(value)]));
    state = await agent.invoke(new Command({ resume }), config);
  }
});
