// Keeps the subject and its children off the protocol's streams, and leads it to the fake programs.

import childProcess from "node:child_process";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { basename, join } from "node:path";
import { PassThrough } from "node:stream";
import { isRecord } from "./values.mjs";

/** Gives the real standard input and output. From here on, the subject's output goes to standard error. */
export function takeStandardStreams() {
  const { stdin, stdout, stderr } = process;
  const silence = new PassThrough();
  Object.defineProperty(process, "stdin", { get: () => silence });
  Object.defineProperty(process, "stdout", { get: () => stderr });
  Object.assign(console, { _stdout: stderr });
  // Loggers such as pino write to the descriptor.
  for (const name of ["write", "writeSync", "writev", "writevSync", "writeFileSync"]) {
    changeArguments(fs, name, (file, ...rest) => [file === 1 ? 2 : file, ...rest]);
  }
  return { stdin, stdout };
}

/**
 * An SDK starts its bundled binary by an absolute path, or with a PATH of its own, so a fake is matched by base name.
 * Or it has Node run the package's launcher, such as `bin/codex.js`.
 * @param {string | undefined} folder Has the fake programs, if there are any.
 */
export function redirectChildren(folder) {
  const fakes = folder ? fs.readdirSync(folder) : [];
  const program = (/** @type {any} */ file) =>
    folder && typeof file === "string" && fakes.includes(basename(file)) ? join(folder, basename(file)) : file;
  /** @type {(file: any, args: any) => any[]} */
  const command = (file, args) => {
    const script = basename(String(file)) === "node" && Array.isArray(args) ? String(args[0]) : "";
    const launched = /node_modules\/.*\/([^/]+)\.m?js$/.exec(script)?.[1];
    return launched && fakes.includes(launched) ? [program(launched), args.slice(1)] : [program(file), args];
  };
  // spawn, exec, execFile and fork all end here.
  changeArguments(childProcess.ChildProcess.prototype, "spawn", (options) => {
    const [file, args] = command(options.file, options.args.slice(1));
    return [{ ...withoutOurStreams(options), file, args: [options.args[0], ...args] }];
  });
  for (const name of ["spawnSync", "execFileSync", "execSync"]) {
    changeArguments(childProcess, name, (file, args, ...rest) =>
      [...command(file, args), ...rest].map(withoutOurStreams),
    );
  }
}

/** @param {any} options */
function withoutOurStreams(options) {
  if (!isRecord(options) || !options.stdio) return options;
  const streams = typeof options.stdio === "string" ? Array(3).fill(options.stdio) : options.stdio;
  const stdio = streams.map((/** @type {unknown} */ stream, /** @type {number} */ descriptor) => {
    const shared = stream === "inherit" ? descriptor : stream;
    return shared === 0 || shared === process.stdin ? "ignore" : shared === 1 ? 2 : stream;
  });
  return { ...options, stdio };
}

/** @param {any} owner @param {string} name @param {(...given: any[]) => unknown[]} change */
function changeArguments(owner, name, change) {
  // A proxy keeps the properties that `util.promisify` reads.
  owner[name] = new Proxy(owner[name], { apply: (real, self, given) => Reflect.apply(real, self, change(...given)) });
  syncBuiltinESMExports();
}
