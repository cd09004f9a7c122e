// `node guest.mjs FILE [EXPORT]`: the driver of a Node subject. It only carries calls, and judges nothing.
// Without EXPORT, the result of `start` lists the file's subjects.

import { startExecutor } from "./executor.mjs";
import { declarationOf, exportedSubjects } from "./loading.mjs";
import { startOneCall } from "./one-call.mjs";
import { startSubagents, waitAtMost } from "./subagents.mjs";
import { redirectChildren, takeStandardStreams } from "./surroundings.mjs";
import { failureOf, mapValues, worldOf } from "./values.mjs";

/**
 * @typedef {{ started: object, methods: Record<string, (params: any) => unknown>, cleanUp(): unknown }} Running
 * @typedef {(subject: import("./loading.mjs").Declared, world: unknown, stopping: AbortSignal) => Promise<Running>} Kind
 */

/** @type {Record<string, Kind>} */
const KINDS = { executor: startExecutor, one_call: startOneCall, subagents: startSubagents };
const CLEAN_UP_SECONDS = 10;

const [file = "", exportName] = process.argv.splice(2);
const { stdin, stdout } = takeStandardStreams();
const exit = process.exit.bind(process);
const stopping = new AbortController();
/** The ids of the calls that have no answer yet. */
const open = new Set();
/** @type {Running | undefined} */
let running;

/** @param {{ world: unknown }} params */
async function start({ world }) {
  const subjects = await exportedSubjects(file);
  if (exportName === undefined) return { protocol: 2, exports: mapValues(subjects, declarationOf) };
  const subject = subjects[exportName];
  if (!subject) throw new Error(`${file} no longer exports the subject \`${exportName}\`.`);
  running = await KINDS[subject.kind](subject, worldOf(world), stopping.signal);
  return { protocol: 2, ...running.started };
}

/** Calls that a stop cuts short end with the process. It answers last, after the subject's own exit handlers. */
async function stop(/** @type {number} */ id) {
  open.clear();
  stopping.abort();
  await waitAtMost(CLEAN_UP_SECONDS, (async () => running?.cleanUp())().catch(logError));
  open.add(id);
  process.on("exit", () => answer(id, { result: null }));
  exit(0);
}

/** @param {number} id @param {object} outcome */
function answer(id, outcome) {
  if (open.delete(id)) stdout.write(`${JSON.stringify({ id, ...outcome })}\n`);
}

/** @param {{ id: number, method: string, params: any }} call */
async function respond({ id, method, params }) {
  if (method === "stop") return stop(id);
  open.add(id);
  try {
    answer(id, { result: await (method === "start" ? start(params) : running?.methods[method](params)) });
  } catch (error) {
    answer(id, { error: failureOf(error) });
  }
}

/** @param {any} error */
function logError(error) {
  console.error(error?.stack ?? error);
}

// In life an uncaught error ends the process, and each open call with it. Here those calls fail with its line.
process.on("uncaughtException", (error) => {
  if (process.listenerCount("uncaughtException") > 1) return;
  logError(error);
  const failure = failureOf(error);
  const message = `${failure.message} (nothing caught it, which ends a Node process)`;
  for (const id of open) answer(id, { error: { ...failure, message, error_code: null } });
});
process.exit = (code) => {
  throw new Error(`The subject called process.exit(${code ?? ""})`);
};
redirectChildren(process.env.DELEGATE_CHECK_PROGRAMS);

// Not `readline`, which in some versions of Node also ends a line at U+2028.
let unfinishedLine = "";
stdin.setEncoding("utf8");
stdin.on("data", (text) => {
  const lines = (unfinishedLine + text).split("\n");
  unfinishedLine = lines.pop() ?? "";
  for (const line of lines) respond(JSON.parse(line));
});
stdin.on("end", () => exit(0));
