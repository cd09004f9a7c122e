import { SendMessageRequest, TaskState } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";
import { oneCall } from "delegate-check";

export default oneCall({ backend: "a2a" }, async ({ a2a }, task) => {
  const client = await new ClientFactory().createFromUrl(a2a.url);
  const message = { messageId: crypto.randomUUID(), role: "ROLE_USER", parts: [{ text: task }] };
  const serviceParameters = { Authorization: `Bearer ${a2a.token}` };
  const reply = await client.sendMessage(SendMessageRequest.fromJSON({ message }), { serviceParameters });
  const { status, artifacts } = reply;
  if (status && status.state !== TaskState.TASK_STATE_COMPLETED) throw new Error(JSON.stringify(status));
  const parts = reply.parts ?? [...artifacts, status.message].flatMap((holder) => holder?.parts ?? []);
  return parts.map(({ content: { $case, value } }) => ($case === "data" ? JSON.stringify(value) : value)).join("");
});
