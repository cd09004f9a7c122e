import { a2a } from "a2a-ai-provider";
import { generateText } from "ai";
import { oneCall } from "delegate-check";

export default oneCall({ backend: "a2a" }, async (world, task, { signal }) => {
  const model = a2a(`${world.a2a.url}/.well-known/agent-card.json`);
  const { text, finishReason } = await generateText({ model, prompt: task, abortSignal: signal });
  if (["error", "other", "length"].includes(finishReason)) throw new Error(`${finishReason}: ${text}`);
  return text;
});
