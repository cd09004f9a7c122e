import { generateText } from "ai";
import { claudeCode } from "ai-sdk-provider-claude-code";
import { oneCall } from "delegate-check";

export default oneCall({ backend: "cli" }, async (world, task, { signal, approve }) => {
  const canUseTool = async (tool, input) =>
    approve(tool, input) ? { behavior: "allow", updatedInput: input } : { behavior: "deny", message: "Refused." };
  const model = claudeCode("sonnet", { cwd: world.cli.workdir, canUseTool });
  const { text, finishReason } = await generateText({ model, prompt: task, abortSignal: signal });
  return finishReason === "stop" ? text : { text, errorCode: finishReason };
});
