// The driver's side of protocol 1, for any executor. Copy it as it is.

import { Console } from "node:console";
import { createInterface } from "node:readline";
import { type DelegatedExecutor, DelegationError, type DelegationHandle, type DelegationRequest } from "./contract.ts";

export interface World {
  /** A folder that outlives a restart. Nothing else does. */
  state_dir: string;
  multica: Record<"url" | "token" | "workspace_id" | "workspace_slug" | "project_id" | "agent_id", string>;
}

export interface Promises {
  deadline_seconds?: number;
  concurrent_dispatch?: boolean;
  checks_settings?: boolean;
}

type Call = { id: number } & (
  | { method: "start"; params: { protocol: number; world: World } }
  | { method: "dispatch"; params: { request: DelegationRequest } }
  | { method: "status" | "collect"; params: { handle: DelegationHandle } }
  | { method: "describe" | "stop" }
);

export function serve(build: (world: World) => DelegatedExecutor, promises: Promises = {}): void {
  // Standard output carries answers only, so the adapter's console.log goes to standard error.
  globalThis.console = new Console(process.stderr);
  let executor: DelegatedExecutor;

  async function perform(call: Call): Promise<unknown> {
    switch (call.method) {
      case "start":
        executor = build(call.params.world);
        return { protocol: 1, ...promises };
      case "describe":
        return { key: executor.key, capabilities: executor.capabilities() };
      case "dispatch":
        return executor.dispatch(call.params.request);
      case "status":
        return executor.status(call.params.handle);
      case "collect":
        return executor.collect(call.params.handle);
      case "stop":
        return null;
      default:
        throw new Error(`Unknown method in ${JSON.stringify(call)}`);
    }
  }

  // Calls overlap: each is answered when it ends, and none waits for another.
  createInterface({ input: process.stdin }).on("line", async (line) => {
    const call: Call = JSON.parse(line);
    const outcome = await perform(call).then(
      (result) => ({ result }),
      (error) => ({ error: failure(error) }),
    );
    process.stdout.write(`${JSON.stringify({ id: call.id, ...outcome })}\n`);
  });
}

function failure(error: unknown): { message: string; type?: string; error_code?: string } {
  if (!(error instanceof Error)) return { message: String(error) };
  // The causes are part of what a log would show, so they are searched for secrets too.
  const message = error.cause ? `${error.message}: ${failure(error.cause).message}` : error.message;
  return { message, type: error.name, error_code: error instanceof DelegationError ? error.errorCode : undefined };
}
