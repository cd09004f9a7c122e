// The handles below net.Socket. libuv never opens them: the simulation holds each connection and pipe, by an id.
"use strict";

const { writeSync } = require("node:fs");
const { binding } = require("./internals.cjs");
const { call, later, listen, listeners, reading, syncBeforeNextTimer } = require("./lockstep.cjs");

const { TCP } = binding("tcp_wrap");
const { Pipe } = binding("pipe_wrap");
const { UV_EOF, UV_EPIPE } = binding("uv");
const { streamBaseState, kReadBytesOrError, kArrayBufferOffset, kBytesWritten, kLastWriteWasAsync, kLastWriteErr } =
  binding("stream_wrap");

/** The ids of standard input, output and error are their descriptors. */
const STDIN = 0;
const STDERR = 2;
const ENCODINGS = /** @type {const} */ ({ Latin1: "latin1", Utf8: "utf8", Ascii: "ascii", Ucs2: "utf16le" });

/**
 * @typedef {object} Stream
 * @property {number} id
 * @property {number} bytesRead
 * @property {number} bytesWritten
 * @property {(status: number) => void} [onWritable] Ends the connect or the write that is under way.
 */
/** @type {WeakMap<object, Stream>} */
const streams = new WeakMap();

/**
 * @param {any} handle
 * @param {number} id
 * @param {(id: number) => void} [onConnection] For a listener.
 */
function attach(handle, id, onConnection) {
  /** @type {Stream} */
  const stream = { id, bytesRead: 0, bytesWritten: 0 };
  streams.set(handle, stream);
  for (const name of /** @type {const} */ (["bytesRead", "bytesWritten"])) {
    Object.defineProperty(handle, name, { get: () => stream[name], configurable: true });
  }
  handle._consumed = true; // Or an HTTP server would read from libuv directly.
  listen(id, (event, value) => {
    if (event === "connection") return onConnection?.(value);
    if (event === "writable") return stream.onWritable?.(value);
    const bytes = new Uint8Array(Buffer.from(event === "data" ? value : "", "base64"));
    if (event === "end") reading.delete(id);
    stream.bytesRead += bytes.length;
    deliver(handle, bytes, event === "data" ? bytes.length : value || UV_EOF);
  });
  return stream;
}

/**
 * @param {any} handle
 * @param {Uint8Array} bytes
 * @param {number} sizeOrError
 */
function deliver(handle, bytes, sizeOrError) {
  streamBaseState[kReadBytesOrError] = sizeOrError;
  streamBaseState[kArrayBufferOffset] = 0;
  handle.onread(sizeOrError > 0 ? bytes.buffer : undefined);
}

/**
 * @param {any} handle
 * @param {any} request Null from Node 24 on, where a write that has to wait returns its own.
 * @param {Uint8Array} bytes
 */
function write(handle, request, bytes) {
  const stream = streams.get(handle);
  if (!stream) return UV_EPIPE;
  let unsent = 0;
  if (stream.id > STDERR) unsent = call("write", stream.id, Buffer.from(bytes).toString("base64"));
  else for (let sent = 0; sent < bytes.length; ) sent += writeSync(stream.id, bytes, sent);
  stream.bytesWritten += bytes.length;
  streamBaseState[kBytesWritten] = bytes.length;
  streamBaseState[request ? kLastWriteWasAsync : kLastWriteErr] = Number(request !== null && unsent > 0);
  if (unsent <= 0) return unsent;
  const waiting = request ?? { writeStatus: null };
  stream.onWritable = (status) => waiting.oncomplete(status);
  return request ? 0 : waiting;
}

/** @param {any} handle */
function wantData(handle) {
  const stream = streams.get(handle);
  // The pipes of a child that could not be started have no stream.
  if (!stream) later(() => deliver(handle, new Uint8Array(), UV_EOF));
  else reading.add(stream.id);
  syncBeforeNextTimer();
  return 0;
}

for (const { prototype } of [TCP, Pipe]) {
  const realClose = prototype.close;
  Object.assign(prototype, {
    open(/** @type {number} */ descriptor) {
      if (descriptor < STDIN || descriptor > STDERR) return call("unsupported", "a socket on a descriptor of its own");
      attach(this, descriptor);
      return 0;
    },
    readStart() {
      return wantData(this);
    },
    readStop() {
      reading.delete(streams.get(this)?.id ?? NaN);
      return 0;
    },
    writeBuffer(/** @type {any} */ request, /** @type {Uint8Array} */ bytes) {
      return write(this, request, bytes);
    },
    /** Unless all are buffers, each chunk is followed by its encoding. */
    writev(/** @type {any} */ request, /** @type {any[]} */ chunks, /** @type {boolean} */ allBuffers) {
      const parts = allBuffers ? chunks : chunks.flatMap((one, at) => (at % 2 ? [] : Buffer.from(one, chunks[at + 1])));
      return write(this, request, Buffer.concat(parts));
    },
    shutdown() {
      const stream = streams.get(this);
      if (stream && stream.id > STDERR) call("shutdown", stream.id);
      return 1; // Done at once.
    },
    close(/** @type {unknown} */ callback) {
      const id = streams.get(this)?.id ?? NaN;
      reading.delete(id);
      if (listeners.delete(id) && id > STDERR) call("close", id);
      return realClose.call(this, callback);
    },
    reset(/** @type {unknown} */ callback) {
      this.close(callback);
      return 0;
    },
    setBlocking: () => 0,
    useUserBuffer: () => call("unsupported", "the `onread` option of a socket"),
  });
  for (const [name, encoding] of Object.entries(ENCODINGS)) {
    prototype[`write${name}String`] = function (/** @type {any} */ request, /** @type {string} */ text) {
      return write(this, request, Buffer.from(text, encoding));
    };
  }
}

module.exports = { attach, streams, wantData, Pipe, TCP };
