// `node --expose-internals --require index.cjs` runs a program in lockstep with the simulation.
//
// It replaces the bindings below Node's own JavaScript, so that timers, fetch, http and spawn keep their real code.
// The bindings are private, which is why ../../node_check.py tries them on each Node before it is trusted.
"use strict";

// A module loader, such as tsx, runs in a thread of its own, which is left as it is.
if (require("./internals.cjs").binding("worker").isMainThread) {
  require("./lockstep.cjs");
  require("./clock.cjs");
  require("./random.cjs");
  require("./thread_pool.cjs");
  require("./sockets.cjs");
  require("./children.cjs");
  require("./unsupported.cjs");
  require("./loader.cjs");
}
