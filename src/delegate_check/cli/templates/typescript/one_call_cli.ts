// The call that `delegate-check run` checks. It starts a coding agent: put your own code in at the two marks.
/// <reference path="./delegate-check.d.ts" />

import { spawn } from "node:child_process";
import { once } from "node:events";
import { addAbortSignal, type Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { oneCall } from "delegate-check";

// 1. Say how long a call may take. If your code reads settings from the environment, add env: { NAME: "text" }.
export default oneCall({ backend: "cli", deadlineSeconds: 1800 }, async (world, task, { signal }) => {
  // 2. Call your own function. `codex`, `claude` and `opencode` are fakes here, by any path.
  return askCodex(task, world.cli.workdir, signal);
});

async function askCodex(task: string, cwd: string, cancel: AbortSignal): Promise<string> {
  const command = ["exec", "--json", "--sandbox", "workspace-write", "-"];
  const signal = AbortSignal.any([cancel, AbortSignal.timeout(1_790_000)]);
  const child = spawn("codex", command, { cwd, signal });
  // The limit covers reading too, since a process that codex started may hold the pipes open.
  const read = (pipe: Readable) => text(addAbortSignal(signal, pipe));
  child.stdin.on("error", () => {}).end(task); // If it has ended already, its output says why.
  const [output, errors] = await Promise.all([read(child.stdout), read(child.stderr), once(child, "exit")]);
  const events = output.split("\n").flatMap((line) => {
    try {
      return [JSON.parse(line)];
    } catch {
      return [];
    }
  });
  if (!events.some((event) => event.type === "turn.completed")) {
    throw new Error(events.findLast((event) => event.type === "turn.failed")?.error.message ?? errors.slice(-500));
  }
  // A message after which a tool ran was a note on the way.
  const items = events.filter((event) => event.type === "item.completed").map((event) => event.item);
  const last = items.findLast((item) => !["reasoning", "error", "todo_list"].includes(item.type));
  if (last?.type !== "agent_message" || !last.text.trim()) throw new Error("The turn ended without an answer.");
  return last.text;
}
