import { A2AAgent } from "@mastra/core/a2a";
import { oneCall } from "delegate-check";

export default oneCall({ backend: "a2a", deadlineSeconds: 250 }, async (world, task, { signal }) => {
  const headers = { Authorization: `Bearer ${world.a2a.token}` };
  const agent = new A2AAgent({ url: world.a2a.url, protocolVersion: "1.0", headers, timeoutMs: 240_000 });
  const { text, finishReason } = await agent.generate(task, { abortSignal: signal });
  return finishReason === "stop" ? text : { text, errorCode: finishReason };
});
