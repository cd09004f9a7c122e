// Work on files, compression and cryptography stays real. Each job starts when all else is idle, so jobs cannot race.
"use strict";

const { binding, whenLoaded } = require("./internals.cjs");
const { later, syncBeforeNextTimer } = require("./lockstep.cjs");

const fs = binding("fs");

/**
 * @param {any} owner
 * @param {string} name
 * @param {(receiver: any, values: any[]) => "promise" | "callback" | "sync"} styleOf
 */
function runInTurn(owner, name, styleOf) {
  const real = owner[name];
  owner[name] = function (/** @type {any[]} */ ...values) {
    const style = styleOf(this, values);
    const start = () => real.apply(this, values);
    if (style === "promise") return new Promise((resolve) => later(() => resolve(undefined))).then(start);
    return style === "callback" ? later(start) : start();
  };
}

/** @type {Parameters<typeof runInTurn>[2]} */
function styleOfFileCall(_, values) {
  if (values[0] === 1 || values[0] === 2) syncBeforeNextTimer(); // It may be an answer or a log line.
  if (values.includes(fs.kUsePromises)) return "promise";
  return values.some((value) => value instanceof fs.FSReqCallback) ? "callback" : "sync";
}

for (const [name, member] of Object.entries(fs)) {
  if (typeof member === "function" && /^[a-z]/.test(name)) runInTurn(fs, name, styleOfFileCall);
}

whenLoaded("zlib", () => {
  for (const stream of Object.values(binding("zlib"))) {
    if (stream.prototype?.write) runInTurn(stream.prototype, "write", () => "callback");
  }
});

// From Node 24 on, a job of WebCrypto returns a promise. Only its constructor is told so.
const crypto = binding("crypto");
const promising = new WeakSet();
for (const [name, Job] of Object.entries(crypto)) {
  if (!Object.hasOwn(Job.prototype ?? {}, "run")) continue;
  runInTurn(Job.prototype, "run", (job) => (promising.has(job) ? "promise" : job.ondone ? "callback" : "sync"));
  crypto[name] = new Proxy(Job, {
    construct(_, values) {
      const job = new Job(...values);
      if (values[0] === crypto.kCryptoJobWebCrypto) promising.add(job);
      return job;
    },
  });
}
