import { query } from "@anthropic-ai/claude-agent-sdk";
import { oneCall } from "delegate-check";

export default oneCall({ backend: "cli" }, async ({ cli }, prompt, { session, approve }) => {
  const canUseTool = async (tool, input) =>
    approve(tool, input) ? { behavior: "allow", updatedInput: input } : { behavior: "deny", message: "Refused." };
  for await (const message of query({ prompt, options: { cwd: cli.workdir, resume: session.id, canUseTool } })) {
    if (message.type !== "result") continue;
    session.id = message.session_id;
    if (message.is_error) throw new Error(message.result ?? message.errors.join("\n"));
    return message.result;
  }
});
