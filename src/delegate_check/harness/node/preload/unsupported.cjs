// What would go on in real time, outside the simulation. Each is refused, and the run's notes name it.
"use strict";

const { binding, whenLoaded } = require("./internals.cjs");
const { call, later } = require("./lockstep.cjs");

/**
 * @param {any} owner
 * @param {string[]} names Methods of a binding, which return an error of libuv's.
 * @param {string} what
 */
function refuse(owner, names, what) {
  for (const name of names) owner[name] = () => call("unsupported", what);
}

/** @param {string} what */
function throwing(what) {
  return function () {
    call("unsupported", what);
    throw Object.assign(new Error(`delegate-check: ${what} is not simulated.`), { code: "EACCES" });
  };
}

refuse(binding("fs_event_wrap").FSEvent.prototype, ["start"], "`fs.watch`");
refuse(binding("fs").StatWatcher.prototype, ["start"], "`fs.watchFile`");
refuse(binding("udp_wrap").UDP.prototype, ["bind", "bind6", "connect", "connect6", "send", "send6"], "UDP");

const cares = binding("cares_wrap");
const queries = Object.getOwnPropertyNames(cares.ChannelWrap.prototype).filter((name) => name.startsWith("query"));
refuse(cares.ChannelWrap.prototype, [...queries, "getHostByAddr"], "a DNS query");
refuse(cares, ["getnameinfo"], "a DNS query");

whenLoaded("http2", (http2) => {
  http2.connect = http2.createServer = http2.createSecureServer = throwing("HTTP/2");
});

whenLoaded("tls", (tls) => {
  tls.Server.prototype.listen = throwing("a TLS server");
});

whenLoaded("worker_threads", (threads) => {
  // tsx compiles TypeScript in a thread of esbuild's. The caller blocks until that is done, so nothing can race.
  const refuseThread = throwing("a worker thread");
  threads.Worker = new Proxy(threads.Worker, {
    construct: (Worker, values) => (values[1]?.workerData?.esbuildVersion ? new Worker(...values) : refuseThread()),
  });
});

// A port that listens would keep the event loop from ever being idle. Only this thread can post to one.
whenLoaded("internal/worker/io", ({ MessagePort }) => {
  const { postMessage } = MessagePort.prototype;
  MessagePort.prototype.ref = () => {};
  MessagePort.prototype.postMessage = function (/** @type {unknown[]} */ ...values) {
    later(() => {}); // One more turn of the loop before the clock moves, which delivers it.
    return postMessage.apply(this, values);
  };
});
