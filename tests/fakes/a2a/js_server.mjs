// The official JavaScript server with a worker that waits for POST /tell. Prints its URL once it listens.
import { AgentCard, Message, StreamResponse, Task, TaskState, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, restHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";

const turns = new Map();
const status = (state) => ({ state, timestamp: new Date().toISOString() });
const update = (ids, state) => AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ ...ids, status: status(state) }));

const worker = {
  async execute({ taskId, contextId, task, userMessage }, bus) {
    if (userMessage.parts[0].content?.value === "Answer with a message.") {
      const reply = { messageId: crypto.randomUUID(), contextId, role: "ROLE_AGENT", parts: [{ text: "Here." }] };
      return bus.publish(AgentEvent.message(Message.fromJSON(reply)));
    }
    const fresh = Task.fromJSON({ id: taskId, contextId, status: status("TASK_STATE_SUBMITTED") });
    bus.publish(AgentEvent.task(task ?? { ...fresh, history: [userMessage] }));
    if (task) bus.publish(update({ taskId, contextId }, "TASK_STATE_WORKING"));
    await new Promise((end) => turns.set(taskId, { bus, end, contextId }));
  },
  async cancelTask(taskId, bus) {
    const { contextId, end } = turns.get(taskId);
    bus.publish(update({ taskId, contextId }, "TASK_STATE_CANCELED"));
    end();
  },
};

const app = express();
const server = app.listen(0, "127.0.0.1", () => {
  const url = `http://127.0.0.1:${server.address().port}`;
  const card = AgentCard.fromJSON(JSON.parse(process.argv[2].replaceAll("<url>", url)));
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), worker);
  const options = { requestHandler, userBuilder: UserBuilder.noAuthentication };
  app.post("/tell/:id", express.json(), (request, response) => {
    const { bus, end } = turns.get(request.params.id);
    const { $case, value } = StreamResponse.fromJSON(request.body).payload;
    bus.publish(AgentEvent[$case](value));
    if (value.status && value.status.state !== TaskState.TASK_STATE_WORKING) end();
    response.end();
  });
  app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }));
  app.post("/", jsonRpcHandler({ ...options, legacyCompat: { enabled: true } }));
  app.use(restHandler(options));
  console.log(url);
});
