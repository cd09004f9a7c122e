// The protocol's methods for an executor.

import { setTimeout as sleep } from "node:timers/promises";
import { camelKeys, fieldsOf, isRecord, plain, snakeKeys } from "./values.mjs";

const HANDLE = [
  "operation_id",
  "executor_key",
  "session_id",
  "turn_id",
  "external_ref",
  "external_url",
  "remote_status",
];
export const RESULT = ["summary", "text", "artifacts", "usage", "remote_status", "error_code"];
const WORKER_REST_MS = 250;

/** @type {import("./guest.mjs").Kind} */
export async function startExecutor({ run, options: hooks }, world, stopping) {
  const made = await run(world);
  const generator = /Generator$/.test(made?.[Symbol.toStringTag]) ? made : null;
  const executor = generator ? (await generator.next()).value : made;
  const lacks = ["dispatch", "status", "collect"].filter((name) => typeof executor?.[name] !== "function");
  /** A handle is the object itself in the process that made it, and elsewhere only the fields that a host stores. */
  const originals = new Map();
  const keyOf = (/** @type {any} */ stored) => JSON.stringify(HANDLE.map((name) => stored[name] ?? null));
  const restore = (/** @type {any} */ stored) => originals.get(keyOf(stored)) ?? camelKeys(stored);

  /** @param {unknown} handle */
  function store(handle) {
    const stored = fieldsOf(handle, HANDLE);
    if (stored) originals.set(keyOf(stored), handle);
    return stored;
  }

  /** @param {Function} hook */
  const hookMethod = (hook) => async (/** @type {any} */ params) => {
    const value = await hook(executor, restore(params.handle), ...("text" in params ? [params.text] : []));
    return isRecord(value) ? store(value) : plain(value);
  };

  async function work() {
    while (!stopping.aborted) {
      try {
        await hooks.worker(executor);
      } catch (error) {
        console.error(`The worker hook threw: ${error instanceof Error ? error.stack : error}`);
      }
      await sleep(WORKER_REST_MS);
    }
  }

  if (executor && hooks.worker) work();
  return {
    started: { built: Boolean(executor), lacks },
    methods: {
      describe: () => ({ key: plain(executor.key), capabilities: snakeKeys(plain(executor.capabilities())) }),
      async dispatch({ request }) {
        const handle = await executor.dispatch(camelKeys(request));
        const stored = store(handle);
        if (stored) await hooks.enqueue?.(executor, handle);
        return stored;
      },
      status: async ({ handle }) => plain(await executor.status(restore(handle))),
      collect: async ({ handle }) => fieldsOf(await executor.collect(restore(handle)), RESULT),
      cancel: hookMethod(hooks.cancel),
      follow_up: hookMethod(hooks.followUp ?? hooks.follow_up),
      forget: hookMethod(hooks.forget),
    },
    cleanUp: () => generator?.next(),
  };
}
