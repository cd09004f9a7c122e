import { Codex } from "@openai/codex-sdk";
import { oneCall } from "delegate-check";

export default oneCall({ backend: "cli" }, async (world, task, { signal, session }) => {
  session.thread ??= new Codex().startThread({ workingDirectory: world.cli.workdir });
  return (await session.thread.run(task, { signal })).finalResponse;
});
