import { AgentFactory } from "acp-factory";
import { oneCall } from "delegate-check";

export default oneCall({ backend: "cli" }, async (world, task, { signal }) => {
  const agent = await AgentFactory.spawn("opencode");
  const session = await agent.createSession(world.cli.workdir).catch((e) => (agent.close(), Promise.reject(e)));
  signal.addEventListener("abort", () => session.cancel());
  const updates = await Array.fromAsync(session.prompt(task)).finally(() => agent.close());
  signal.throwIfAborted();
  return updates.map((one) => (one.sessionUpdate === "agent_message_chunk" ? one.content.text : "")).join("");
});
