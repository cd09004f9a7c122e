// The event loop: it does one thing at a time, and when nothing is left it lets the simulation go on.
//
// No timer, socket or child is real, so libuv runs dry and emits `beforeExit` exactly when the program is idle.
"use strict";

const { AsyncResource } = require("node:async_hooks");
const { readSync, writeSync } = require("node:fs");
const { binding, internal, privateProcess } = require("./internals.cjs");

const CONTROL = 0; // A socket to ../process.py. The subject's standard input is one of the streams that it carries.
const NEWLINE = 10;
const TIMERS_BETWEEN_WAITS = 1000;
const FREE_SPINS = 200;
const LONGEST_SPIN_MS = 1000;

const { setImmediate } = globalThis;
const { parse, stringify } = JSON;
const timers = internal("internal/timers");
const { _tickCallback: runTicks, emit, reallyExit } = privateProcess;
const { processImmediate, processTimers } = timers.getTimerCallbacks(runTicks);
const received = Buffer.allocUnsafeSlow(2 ** 16);

/** `now` is the monotonic clock, and `now + wallOffset` the wall clock, in milliseconds. `reads` are of this step. */
const clock = { now: 0, wallOffset: 0, reads: 0 };
/** @type {Map<number, (event: string, value: any) => void>} For each stream and child. */
const listeners = new Map();
/** @type {Set<number>} The streams that want data. */
const reading = new Set();
/** @type {(() => void)[]} */
const jobs = [];
/** Nothing else happens in the simulation before this time, so earlier timers fire without asking it. */
let quietUntil = 0;
let timersSinceWait = 0;
let spins = 0;
let immediatesInARow = 0;

/**
 * Have the simulation do something, as a system call would. A negative number is an error of libuv's.
 * @param {string} name A method of `SystemCalls`, in ../system_calls.py.
 * @param {unknown[]} values
 * @returns {any}
 */
function call(name, ...values) {
  const request = Buffer.from(`${stringify([clock.now, name, ...values])}\n`);
  for (let sent = 0; sent < request.length; ) sent += writeSync(CONTROL, request, sent);
  let reply = "";
  for (let size = 0; received[size - 1] !== NEWLINE; reply += received.toString("latin1", 0, size)) {
    size = readSync(CONTROL, received, 0, received.length, null);
    if (size === 0) reallyExit(1);
  }
  const [now, wallOffset, result] = parse(reply);
  Object.assign(clock, { now, wallOffset });
  quietUntil = 0;
  return result;
}

/** Something was written, or is wanted, that the simulation must hear of before the clock moves. */
function syncBeforeNextTimer() {
  quietUntil = 0;
}

/** @param {() => void} job It runs when all that came before it has come to rest. */
function later(job) {
  jobs.push(AsyncResource.bind(job));
}

/**
 * @param {number} id
 * @param {(event: string, value: any) => void} listener
 */
function listen(id, listener) {
  listeners.set(id, AsyncResource.bind(listener));
}

/** @param {number | null} until */
function wait(until) {
  /** @type {{events: [number, string, unknown][], quietUntil: number}} */
  const result = call("wait", [...reading], until);
  for (const [id, event, value] of result.events) jobs.push(() => listeners.get(id)?.(event, value));
  quietUntil = result.quietUntil;
  timersSinceWait = 0;
}

/** @returns {number | null} */
function nextTimer() {
  return timers.timerListQueue.peek()?.expiry ?? null;
}

function step() {
  clock.reads = 0;
  if (jobs.length) return spin();
  const due = nextTimer();
  const isQuiet = due !== null && due < quietUntil && timersSinceWait++ < TIMERS_BETWEEN_WAITS;
  spins = immediatesInARow = 0;
  if (due === null || (due > clock.now && !isQuiet)) return wait(due);
  clock.now = Math.max(clock.now, due);
  processTimers(clock.now);
}

/** Polling with file operations or `setImmediate` works in life because time passes, so it has to pass here too. */
function spin() {
  if (++spins % FREE_SPINS) return jobs.shift()?.();
  wait(Math.min(clock.now + costOfSpinning(spins / FREE_SPINS), nextTimer() ?? Infinity));
  processTimers(clock.now);
}

/** In milliseconds. It grows, so that a loop reaches a distant deadline too. @param {number} round */
function costOfSpinning(round) {
  return Math.min(Math.floor(1.01 ** round), LONGEST_SPIN_MS);
}

// A chain of immediates keeps the loop from ever being idle, so the steps are then taken between its links.
binding("timers").setupTimers(() => {
  processImmediate();
  runTicks();
  const isChain = binding("timers").immediateInfo[timers.immediateInfoFields.kRefCount] > 0;
  immediatesInARow = isChain ? immediatesInARow + 1 : 0;
  // How often the loop turns during a file operation depends on real time, so those turns are not counted.
  if (immediatesInARow > FREE_SPINS && privateProcess._getActiveRequests().length === 0) setImmediate(spin);
}, processTimers);
Object.assign(binding("timers"), { getLibuvNow: () => clock.now, scheduleTimer() {}, toggleTimerRef() {} });

privateProcess.emit = function (/** @type {string} */ name, /** @type {unknown[]} */ ...values) {
  return name === "beforeExit" ? Boolean(setImmediate(step)) : Reflect.apply(emit, this, [name, ...values]);
};

privateProcess.reallyExit = (/** @type {number} */ code) => {
  call("sleep", 0); // Tells the simulation when it was that the process ended.
  reallyExit(code);
};

// The watchdog sends SIGINT to a program that never yields, and this prints where it was.
new (binding("watchdog").TraceSigintWatchdog)().start();

/** @type {{pid: number, seed: number[]}} */
const identity = call("start");

module.exports = { call, clock, costOfSpinning, identity, later, listen, listeners, reading, syncBeforeNextTimer };
