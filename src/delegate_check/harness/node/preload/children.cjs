// Child processes and signals. A child is a fake program of the simulation, the same as for a Python subject.
"use strict";

const { existsSync, readlinkSync } = require("node:fs");
const { resolve } = require("node:path");
const { binding, privateProcess } = require("./internals.cjs");
const { call, identity, later, listen, listeners } = require("./lockstep.cjs");
const { attach, streams } = require("./streams.cjs");

const { Process, constants } = binding("process_wrap");
const { signals } = binding("constants").os;

/**
 * @typedef {object} Options
 * @property {string} file
 * @property {string[]} args
 * @property {string} [cwd]
 * @property {string[]} [envPairs]
 * @property {any[]} stdio
 * @property {boolean} [detached]
 */

/** @param {any} end One of `stdio`. The simulation gets a word, the id of a stream, or a file. */
function describeEnd(end) {
  if (end.type === "wrap") return streams.get(end.handle)?.id ?? "ignore";
  if (end.type !== "fd" && end.type !== "inherit") return end.type === "ignore" ? "ignore" : "pipe";
  if (end.fd <= 2) return "inherit";
  const link = `/proc/self/fd/${end.fd}`;
  return existsSync(link) ? readlinkSync(link) : "unknown";
}

/** @param {Options} options */
function describe({ file, args, cwd, envPairs, stdio, detached }) {
  const directory = resolve(cwd || ".");
  return { file, args, cwd: directory, env: envPairs ?? [], stdio: stdio.map(describeEnd), detached: Boolean(detached) };
}

/** @param {number} number */
function signalName(number) {
  return Object.keys(signals).find((name) => signals[name] === number) ?? null;
}

Process.prototype.spawn = function (/** @type {any[]} */ ...values) {
  // Node 24 passes the options one by one.
  const [file, args, cwd, envPairs, stdio, flags] = values;
  const options =
    values.length === 1 ? file : { file, args, cwd, envPairs, stdio, detached: flags & constants.kProcessFlagDetached };
  const child = call("spawn", describe(options));
  if (typeof child === "number") return child;
  this.pid = child.pid;
  for (const [index, id] of child.streams.entries()) if (id !== null) attach(options.stdio[index].handle, id);
  listen(child.pid, (_, code) => {
    listeners.delete(child.pid);
    this.onexit(Math.max(code, 0), signalName(-code) ?? "");
  });
  return 0;
};

Process.prototype.kill = function (/** @type {number} */ signal) {
  return this.pid ? call("kill", this.pid, signal) : binding("uv").UV_ESRCH;
};

binding("spawn_sync").spawn = (/** @type {Options & Record<string, any>} */ options) => {
  const given = options.stdio[0].input ?? new Uint8Array();
  const input = Buffer.from(given.buffer, given.byteOffset, given.byteLength).toString("base64");
  const child = call("run", describe(options), input, options.timeout || null, options.killSignal ?? signals.SIGTERM);
  if (typeof child === "number") return { error: child, status: null, signal: null, output: null, pid: 0 };
  /** @type {(Buffer | null)[]} */
  const output = child.output.map((/** @type {string | null} */ one) => (one === null ? one : Buffer.from(one, "base64")));
  const isTooLong = output.reduce((sum, one) => sum + (one?.length ?? 0), 0) > options.maxBuffer;
  const error = child.error || (isTooLong && binding("uv").UV_ENOBUFS);
  const ending = { status: child.code < 0 ? null : child.code, signal: signalName(-child.code) };
  return { ...(error ? { error } : {}), ...ending, output: [null, ...output], pid: child.pid };
};

// No real signal reaches the subject's handlers, and it has an id that no real process has.
Object.assign(binding("signal_wrap").Signal.prototype, { start: () => 0, stop: () => 0 });
Object.defineProperty(process, "pid", { value: identity.pid });

privateProcess._kill = (/** @type {number} */ pid, /** @type {number} */ signal) => {
  if (Number(pid) !== identity.pid || signal === 0) return call("kill", Number(pid), signal);
  const name = /** @type {NodeJS.Signals} */ (signalName(signal));
  if (process.listenerCount(name) === 0) privateProcess.reallyExit(128 + signal);
  later(() => process.emit(name, name));
  return 0;
};
