// `node guest.mjs FILE [EXPORT]`: the driver of a Node subject. It only carries calls, and judges nothing.
// Without EXPORT, the result of `start` lists the file's subjects.

import { startExecutor } from "./executor.mjs";
import { declarationOf, exportedSubjects } from "./loading.mjs";
import { startOneCall } from "./one-call.mjs";
import { startSubagents, waitAtMost } from "./subagents.mjs";
import { redirectChildren, takeStandardStreams } from "./surroundings.mjs";
import { failureOf, mapValues, worldOf } from "./values.mjs";

/**
 * @typedef {import("./loading.mjs").Declared} Declared
 * @typedef {{ started: object, methods: Record<string, (params: any) => unknown>, cleanUp(): unknown }} Running
 * @typedef {(subject: Declared, world: unknown, stopping: AbortSignal) => Promise<Running>} Kind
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

/** In life the process would end here, and each open call with it. @param {unknown} error @param {string} remark */
function failOpenCalls(error, remark) {
  const failure = failureOf(error);
  for (const id of open) answer(id, { error: { ...failure, message: failure.message + remark, error_code: null } });
}

/** @type {unknown} */
let beingHandled;
process.on("uncaughtException", (error) => {
  beingHandled = error;
  queueMicrotask(() => (beingHandled = undefined));
  if (process.listenerCount("uncaughtException") > 1) return;
  logError(error);
  failOpenCalls(error, " (nothing caught it, which ends a Node process)");
});
process.exit = /** @type {typeof exit} */ (
  (code) => {
    if (stopping.signal.aborted) exit(code);
    const error = new Error(`The subject called process.exit(${code ?? ""})`, { cause: beingHandled });
    failOpenCalls(error, "");
    // To throw from the subject's own handler of uncaught errors would really end the process.
    if (!beingHandled) throw error;
  }
);
redirectChildren(process.env.DELEGATE_CHECK_PROGRAMS);

// Not `readline`, which in some versions of Node also ends a line at U+2028.
let unfinishedLine = "";
stdin.setEncoding("utf8");
stdin.on("data", (text) => {
  const lines = String(text).split("\n");
  lines[0] = unfinishedLine + lines[0];
  unfinishedLine = lines.pop() ?? "";
  for (const line of lines) respond(JSON.parse(line));
});
stdin.on("end", () => exit(0));
