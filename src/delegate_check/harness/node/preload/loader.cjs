// Before Node 22.15 a module hook starts a thread, which is a quarter of what a process costs. Our guest's hook only
// finds "delegate-check", so that is done in this thread, unless somebody else registers a hook too.
"use strict";

const { join, sep } = require("node:path");
const { pathToFileURL } = require("node:url");
const { internal } = require("./internals.cjs");

const GUEST = pathToFileURL(join(__dirname, "../../../node", sep)).href;
const Module = internal("module");
const { register } = Module;
/** @type {unknown[][]} */
const postponed = [];
let hasThread = Boolean(process.env.NODE_OPTIONS); // It may name a loader.

Module.register = (/** @type {unknown[]} */ ...values) => {
  const mayPostpone = !hasThread && String(values[1]).startsWith(GUEST);
  const loader = mayPostpone && internal("internal/modules/esm/loader").getOrInitializeCascadedLoader?.();
  if (loader?.defaultResolve) {
    const resolve = loader.defaultResolve.bind(loader);
    loader.defaultResolve = (/** @type {string} */ name, /** @type {unknown[]} */ ...rest) =>
      resolve(name === "delegate-check" ? `${GUEST}index.cjs` : name, ...rest);
    postponed.push(values);
  } else {
    hasThread = true;
    for (const hook of [...postponed.splice(0), values]) register(...hook);
  }
};
