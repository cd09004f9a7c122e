import { Codex } from "@openai/codex-sdk";
import { oneCall } from "delegate-check";

export default oneCall({ backend: "cli" }, async ({ cli }, task, { signal, session }) => {
  session.thread ??= new Codex().startThread({ workingDirectory: cli.workdir, sandboxMode: "workspace-write" });
  return (await session.thread.run(task, { signal })).finalResponse;
});
