// A driver that tries each thing that the preload replaces, and answers with what it saw. ../node_check.py judges it.
// If a replacement has no effect, it reaches nothing but its own server.
"use strict";

const { randomBytes, randomUUID } = require("node:crypto");
const { once } = require("node:events");
const { promisify } = require("node:util");

/** @type {Record<string, () => Promise<unknown>>} */
const CHECKS = {
  async randomness() {
    return [Math.random(), randomUUID(), (await promisify(randomBytes)(16)).toString("hex")];
  },
  async clocks() {
    await once(AbortSignal.timeout(250), "abort");
    return [new Date().toISOString(), performance.now()];
  },
  async files() {
    /** @type {string[]} */
    const order = [];
    const slow = promisify(require("node:crypto").pbkdf2)("", "", 5000, 32, "sha256").then(() => order.push("slow"));
    await Promise.all([slow, require("node:fs/promises").stat(__filename).then(() => order.push("quick"))]);
    return order;
  },
  async sockets() {
    const server = require("node:http").createServer((request, response) => request.pipe(response));
    await once(server.listen(0, "127.0.0.1"), "listening");
    const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
    // The server has no TLS, so this works only through the simulation.
    return (await fetch(`https://localhost:${port}`, { method: "POST", body: "echo" })).text();
  },
  async children() {
    const running = promisify(require("node:child_process").execFile)("/nowhere/fake");
    running.child.stdin?.end(Buffer.alloc(200_000)); // More than a pipe holds.
    return (await running).stdout;
  },
};

process.stdin.on("data", async (line) => {
  const { id, method } = JSON.parse(String(line));
  const result = await CHECKS[method]().catch(() => null);
  process.stdout.write(`${JSON.stringify({ id, result })}\n`);
});
