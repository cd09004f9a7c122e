// Math.random and the random bytes of `crypto`, from the run's seed. Keys that OpenSSL generates stay random.
"use strict";

const { binding } = require("./internals.cjs");
const { identity, later } = require("./lockstep.cjs");

let [a, b, c, counter] = identity.seed;

/** The sfc32 generator. */
function next32Bits() {
  const result = (a + b + counter) | 0;
  counter = (counter + 1) | 0;
  a = b ^ (b >>> 9);
  b = (c + (c << 3)) | 0;
  c = (((c << 21) | (c >>> 11)) + result) | 0;
  return result >>> 0;
}

Math.random = () => ((next32Bits() >>> 5) * 2 ** 26 + (next32Bits() >>> 6)) / 2 ** 53;

/**
 * @param {ArrayBuffer | ArrayBufferView} target
 * @param {number} offset
 * @param {number} size
 */
function fill(target, offset, size) {
  const bytes = ArrayBuffer.isView(target)
    ? new Uint8Array(target.buffer, target.byteOffset + offset, size)
    : new Uint8Array(target, offset, size);
  for (let index = 0; index < size; index++) bytes[index] = next32Bits();
}

const crypto = binding("crypto");
crypto.randomFillSync = fill; // From Node 24 on.
crypto.RandomBytesJob = function (/** @type {number} */ mode, /** @type {Parameters<typeof fill>} */ ...target) {
  const job = {
    ondone() {},
    run() {
      fill(...target);
      if (mode === crypto.kCryptoJobAsync) later(() => job.ondone());
      return [];
    },
  };
  return job;
};
