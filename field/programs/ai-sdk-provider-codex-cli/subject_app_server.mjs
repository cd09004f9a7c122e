import { generateText } from "ai";
import { createCodexAppServer } from "ai-sdk-provider-codex-cli";
import { oneCall } from "delegate-check";

export default oneCall({ backend: "cli" }, async (world, task, { signal }) => {
  const provider = createCodexAppServer({ defaultSettings: { cwd: world.cli.workdir } });
  const call = generateText({ model: provider("gpt-6-astra"), prompt: task, abortSignal: signal });
  const { text, finishReason, rawFinishReason } = await call.finally(() => provider.close());
  if (finishReason !== "stop") throw new Error(`${rawFinishReason}: ${text}`);
  return text;
});
