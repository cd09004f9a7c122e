// Imports the subject's file, and finds the subjects that it exports.

import Module, { createRequire } from "node:module";
import { resolve as absolute } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { runInNewContext } from "node:vm";
import api from "./index.cjs";
import { resolve } from "./resolve.mjs";
import { placeOf, snakeCase, snakeKeys } from "./values.mjs";

/** @typedef {InstanceType<typeof api.Declared>} Declared */

/** @param {string} file @returns {Promise<Record<string, Declared>>} */
export async function exportedSubjects(file) {
  if (/\.[cm]?ts$/i.test(file)) await enableTypeScript(absolute(file));
  provideOurPackage();
  const namespace = await import(pathToFileURL(file).href).catch(rethrowWithItsLine);
  // The default export of a CommonJS file is its whole `exports`.
  const exported = { ...namespace, ...(namespace.default instanceof api.Declared ? {} : namespace.default) };
  delete exported["module.exports"];
  return Object.fromEntries(Object.entries(exported).filter(([, value]) => value instanceof api.Declared));
}

/** As a driver would give it in the result of `start`, and the line that it comes from. @param {Declared} subject */
export function declarationOf({ kind, options, run, origin }) {
  const given = Object.entries(options).filter(([, value]) => value !== undefined && value !== null);
  const declaration = snakeKeys(Object.fromEntries(given.filter(([, value]) => typeof value !== "function")));
  const hooks = given.filter(([, value]) => typeof value === "function").map(([name]) => snakeCase(name));
  if (hooks.length) declaration.hooks = hooks;
  if (declaration.limits) declaration.limits = snakeKeys(declaration.limits);
  if (kind === "executor") declaration.backend ??= null;
  if (kind === "subagents") declaration.can_cancel = run.length > 1;
  return { declaration: { ...declaration, protocol: 2, kind }, place: placeOf(origin) };
}

/** The project's tsx comes first, since it runs all of TypeScript and Node only a part. @param {string} file */
async function enableTypeScript(file) {
  let tsx;
  try {
    tsx = createRequire(file).resolve("tsx");
  } catch {
    if (process.features.typescript) return;
    throw new Error(
      `Node ${process.version} cannot run TypeScript. Use Node 22.18 or later, or \`npm install --save-dev tsx\`.`,
    );
  }
  await import(pathToFileURL(tsx).href);
}

/** Node keeps the line of a module's syntax error hidden, until `vm` throws that error. @param {unknown} error */
function rethrowWithItsLine(error) {
  if (error instanceof SyntaxError && !placeOf(error)) runInNewContext("throw error", { error });
  throw error;
}

function provideOurPackage() {
  if (Module.registerHooks) Module.registerHooks({ resolve });
  else Module.register("./resolve.mjs", import.meta.url);
  // On older versions of Node, and under tsx, `require` passes no hook.
  const loader = /** @type {any} */ (Module);
  const resolveFilename = loader._resolveFilename;
  loader._resolveFilename = (/** @type {string} */ name, /** @type {unknown[]} */ ...rest) =>
    name === "delegate-check"
      ? fileURLToPath(new URL("index.cjs", import.meta.url))
      : resolveFilename.call(Module, name, ...rest);
}
