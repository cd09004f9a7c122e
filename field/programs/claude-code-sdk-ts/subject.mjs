import { claude } from "@instantlyeasy/claude-code-sdk-ts";
import { oneCall } from "delegate-check";

export default oneCall({ backend: "cli", deadlineSeconds: 610 }, async (world, task, { signal, session }) => {
  const builder = claude().inDirectory(world.cli.workdir).withTimeout(600_000).withSignal(signal);
  const response = (session.id ? builder.withSessionId(session.id) : builder).query(task);
  session.id = await response.getSessionId();
  return response.asText();
});
