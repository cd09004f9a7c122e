// Date, performance and process.hrtime show the simulation's time. Timers are in lockstep.cjs.
"use strict";

const { whenLoaded } = require("./internals.cjs");
const { call, clock, costOfSpinning } = require("./lockstep.cjs");

const FREE_READS = 10_000;
const startedAt = clock.now;
const timeOrigin = clock.now + clock.wallOffset;

/** A loop that only watches the clock would never end if reading it took no time. */
function now() {
  if (++clock.reads % FREE_READS === 0) call("sleep", costOfSpinning(clock.reads / FREE_READS));
  return clock.now;
}

const RealDate = Date;
const wallTime = () => now() + clock.wallOffset;
RealDate.now = wallTime;
globalThis.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
  construct: (_, values, target) => Reflect.construct(RealDate, values.length ? values : [wallTime()], target),
  apply: () => String(new RealDate(wallTime())),
});

whenLoaded("internal/perf/performance", ({ Performance }) => {
  Performance.prototype.now = () => now() - startedAt;
  Object.defineProperty(Performance.prototype, "timeOrigin", { get: () => timeOrigin });
});

process.uptime = () => (now() - startedAt) / 1000;
process.hrtime = Object.assign(
  /** @type {(since?: [number, number]) => [number, number]} */
  ([seconds, nanoseconds] = [0, 0]) => {
    const milliseconds = now() - seconds * 1000 - nanoseconds / 1e6;
    return [Math.floor(milliseconds / 1000), (milliseconds % 1000) * 1e6];
  },
  { bigint: () => BigInt(now()) * 1_000_000n },
);

// The usual way to sleep without yielding. No other thread could end such a wait.
/** @type {(...values: any[]) => "ok" | "not-equal" | "timed-out"} */
const realWait = Atomics.wait;
Atomics.wait = (array, index, value, milliseconds = Infinity) => {
  if (milliseconds === Infinity) return realWait(array, index, value);
  const outcome = realWait(array, index, value, 0);
  if (outcome === "timed-out" && milliseconds > 0) call("sleep", milliseconds);
  return outcome;
};

// When the garbage collector runs depends on real time, and undici closes the socket of an unread response then.
FinalizationRegistry.prototype.register = () => {};
