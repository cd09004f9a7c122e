import { A2AClient } from "@a2a-js/sdk/client";
import { A2AAgent } from "@ag-ui/a2a";
import { oneCall } from "delegate-check";

export default oneCall({ backend: "a2a" }, async (world, task) => {
  const a2aClient = new A2AClient(world.a2a.url, "/.well-known/agent-card.json");
  const initialMessages = [{ id: crypto.randomUUID(), role: "user", content: task }];
  const { newMessages } = await new A2AAgent({ a2aClient, initialMessages }).runAgent();
  return newMessages.map((message) => message.content).join("\n");
});
