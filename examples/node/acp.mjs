import { spawn } from "node:child_process";
import { Readable, Writable } from "node:stream";
import { client, methods, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";
import { oneCall } from "delegate-check";

export default oneCall({ backend: "cli" }, ({ cli }, task) => {
  const child = spawn("opencode", ["acp"], { cwd: cli.workdir, stdio: ["pipe", "pipe", "inherit"] });
  const stream = ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout));
  return client().connectWith(stream, async (agent) => {
    await agent.request(methods.agent.initialize, { protocolVersion: PROTOCOL_VERSION });
    const session = await agent.buildSession(cli.workdir).start();
    const [{ stopReason }, text] = await Promise.all([session.prompt(task), session.readText()]);
    return stopReason === "end_turn" ? text : { text, errorCode: stopReason };
  }).finally(() => child.kill());
});
