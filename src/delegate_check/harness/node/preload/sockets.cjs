// Names, connections and servers. TLS passes plain text through, as it does for a Python subject.
"use strict";

const { binding, whenLoaded } = require("./internals.cjs");
const { call, later } = require("./lockstep.cjs");
const { attach, wantData, Pipe, TCP } = require("./streams.cjs");

/** @typedef {[host: string, port: number] | string} Address A string is the path of a Unix socket. */

/** Every name resolves, to an address of the benchmarking range, so that a refusal can name the host. */
const addresses = new Map([["localhost", "127.0.0.1"]]);
/** @type {WeakMap<object, Address>} */
const localAddresses = new WeakMap();
/** @type {WeakMap<object, Address>} */
const peerAddresses = new WeakMap();

binding("cares_wrap").getaddrinfo = (/** @type {any} */ request, /** @type {string} */ name) => {
  const count = addresses.size;
  if (!addresses.has(name)) addresses.set(name, `198.18.${count >> 8}.${count & 255}`);
  later(() => request.oncomplete(0, [addresses.get(name)]));
  return 0;
};

/**
 * @this {any}
 * @param {any} request
 * @param {string} place An IP address, or a path.
 * @param {number} port
 */
function connect(request, place, port) {
  const host = [...addresses].find(([, address]) => address === place)?.[0] ?? place;
  const id = call("connect", this instanceof Pipe ? place : [host, port], Boolean(this.wantsTls));
  const finish = (/** @type {number} */ status) => request.oncomplete(status, this, request, true, true);
  if (id < 0) later(() => finish(id));
  else attach(this, id).onWritable = finish;
  peerAddresses.set(this, [place, port]);
  return 0;
}

/**
 * @this {any}
 * @param {string} place
 * @param {number} port
 */
function bind(place, port) {
  localAddresses.set(this, this instanceof Pipe ? place : [place, port]);
  return 0;
}

/** @this {any} */
function listen() {
  const result = call("listen", localAddresses.get(this));
  if (typeof result === "number") return result;
  localAddresses.set(this, result.address);
  attach(this, result.id, (id) => {
    const client = new this.constructor(0);
    attach(client, id);
    localAddresses.set(client, result.address);
    this.onconnection(0, client);
  });
  return wantData(this);
}

/** @param {WeakMap<object, Address>} known */
function nameFrom(known) {
  /** @type {(this: object, out: object) => number} */
  return function (out) {
    const [address, port] = known.get(this) ?? ["127.0.0.1", 32768];
    Object.assign(out, { address, family: String(address).includes(":") ? "IPv6" : "IPv4", port });
    return 0;
  };
}

Object.assign(Pipe.prototype, { connect, bind, listen });
Object.assign(TCP.prototype, { connect, connect6: connect, bind, bind6: bind, listen });
Object.assign(TCP.prototype, { getsockname: nameFrom(localAddresses), getpeername: nameFrom(peerAddresses) });
// On a handle that was never opened these would fail, and the fetch of some versions calls the first on every request.
Object.assign(TCP.prototype, { setTypeOfService: () => 0, getTypeOfService: () => 0 });

whenLoaded("tls", (tls) => {
  /** @type {any} */
  const net = require("node:net");
  tls.connect = (/** @type {any[]} */ ...values) => {
    const [first, callback] = net._normalizeArgs(values);
    const options = Object.assign(first, ...values.slice(1).filter((value) => typeof value === "object"));
    if (options.socket) throw new Error(`TLS over a socket is not simulated (${call("unsupported", "TLS over a socket")})`);
    const { host, port, path, timeout, signal, lookup } = options;
    const socket = net.connect({ host, port, path, timeout, signal, lookup, autoSelectFamily: false });
    socket._handle.wantsTls = true;
    if (callback) socket.once("secureConnect", callback);
    socket.once("connect", () => socket.emit("secureConnect"));
    return Object.assign(socket, { encrypted: true, authorized: true, alpnProtocol: "http/1.1" });
  };
});

// fetch parses HTTP in WebAssembly. Node 20 would optimise that at once, for two fifths of a short process's CPU time.
// Not set at start, since a changed flag makes Node compile each built-in module from its source.
whenLoaded("internal/deps/undici/undici", () => {
  if (process.version.startsWith("v20.")) binding("v8").setFlagsFromString("--no-wasm-tier-up --no-wasm-dynamic-tiering");
});
