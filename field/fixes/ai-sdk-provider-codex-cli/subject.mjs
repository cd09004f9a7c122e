import { generateText } from "ai";
import { codexCli } from "ai-sdk-provider-codex-cli";
import { oneCall } from "delegate-check";

export default oneCall({ backend: "cli" }, async (world, task, { signal }) => {
  const model = codexCli("gpt-6-astra", { cwd: world.cli.workdir });
  const { text, finishReason } = await generateText({ model, prompt: task, abortSignal: signal });
  if (finishReason !== "stop") throw new Error(`${finishReason}: ${text}`);
  return text;
});
