import { createACPProvider } from "@mcpc-tech/acp-ai-provider";
import { generateText } from "ai";
import { oneCall } from "delegate-check";

export default oneCall({ backend: "cli" }, async (world, task, { signal }) => {
  const acp = createACPProvider({ command: "claude-agent-acp", session: { cwd: world.cli.workdir, mcpServers: [] } });
  const options = { model: acp.languageModel(), tools: acp.tools, prompt: task, abortSignal: signal };
  const { text, finishReason } = await generateText(options);
  return finishReason === "stop" ? text : { text, errorCode: finishReason };
});
