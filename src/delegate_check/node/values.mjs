// Between the subject's values and the protocol's: the case of names, errors, and what JSON cannot hold.

import { dirname, isAbsolute, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";

const OUR_FOLDER = dirname(dirname(fileURLToPath(import.meta.url))) + sep;
const PROJECT = process.cwd();
const MAX_DEPTH = 20;
const MAX_VALUES = 100_000;
const FRAME = /^\s*at (?:async )?(?:(.+?) \()?(.+?):(\d+):\d+\)?$/;

/** @param {string} name */
export const snakeCase = (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
/** @param {string} name */
export const camelCase = (name) => name.replace(/_([a-z])/g, (_, letter) => letter.toUpperCase());

/** Only the outer names change, since those inside are data. @param {(name: string) => string} rename */
const renaming = (rename) => (/** @type {any} */ value) =>
  isRecord(value) ? Object.fromEntries(Object.entries(value).map(([key, item]) => [rename(key), item])) : value;
export const snakeKeys = renaming(snakeCase);
export const camelKeys = renaming(camelCase);

/** @param {unknown} value @returns {value is Record<string, any>} */
export function isRecord(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * @template From, To
 * @param {Record<string, From>} record @param {(item: From, key: string) => To} change
 */
export function mapValues(record, change) {
  return Object.fromEntries(Object.entries(record).map(([key, item]) => [key, change(item, key)]));
}

/** The world in camel case. A name in snake case throws, where `undefined` would fail claims for no clear reason. */
export function worldOf(/** @type {any} */ given) {
  if (!isRecord(given)) return given;
  /** @type {any} */
  const world = camelKeys(mapValues(given, worldOf));
  for (const name of Object.keys(given).filter((name) => !(name in world))) {
    Object.defineProperty(world, name, {
      get() {
        throw new TypeError(`In JavaScript, \`${name}\` is \`${camelCase(name)}\`.`);
      },
    });
  }
  return world;
}

/** These fields of a handle or a result, by the protocol's names. Null if it has none of them. */
export function fieldsOf(/** @type {any} */ value, /** @type {string[]} */ names) {
  if (!isRecord(value) || !names.some((name) => camelCase(name) in value || name in value)) return null;
  const fields = Object.fromEntries(names.map((name) => [name, plain(value[camelCase(name)] ?? value[name])]));
  // What a log would show, so that a secret in another field is seen too.
  return { ...fields, _repr: inspect(value) };
}

/** @param {string | unknown} value */
export function asText(value) {
  const unlimited = { maxStringLength: null, maxArrayLength: null, breakLength: Infinity };
  return typeof value === "string" ? value : inspect(value, { depth: MAX_DEPTH, ...unlimited });
}

/** A copy that JSON can hold, whatever cycles the value has. @returns {any} */
export function plain(/** @type {any} */ value, /** @type {unknown[]} */ parents = [], budget = { left: MAX_VALUES }) {
  if (value instanceof URL || value instanceof Date) return value.toJSON();
  if (ArrayBuffer.isView(value)) return Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString();
  if (value === undefined || value === null) return null;
  if (typeof value !== "object") return /^(string|number|boolean)$/.test(typeof value) ? value : String(value);
  if (parents.includes(value) || parents.length >= MAX_DEPTH || --budget.left < 0) return "...";
  const copy = (/** @type {unknown} */ item) => plain(item, [...parents, value], budget);
  if (Array.isArray(value) || value instanceof Set) return [...value].map(copy);
  return mapValues(value instanceof Map ? Object.fromEntries(value) : value, copy);
}

/** The protocol's `error`. @param {any} thrown */
export function failureOf(thrown) {
  const chain = [thrown];
  while (chain.at(-1)?.cause && chain.length < MAX_DEPTH && !chain.includes(chain.at(-1).cause)) {
    chain.push(chain.at(-1).cause);
  }
  const code = thrown?.errorCode ?? thrown?.error_code;
  return {
    message: chain.map((link) => asText(link?.message ?? link)).join(": "),
    type: String((thrown?.name === "Error" ? thrown.constructor?.name : thrown?.name) || "Error"),
    error_code: typeof code === "string" || typeof code === "number" ? String(code) : null,
    place: chain.map(placeOf).find(Boolean) ?? "",
    details: inspect(thrown, { depth: 4, customInspect: false, maxStringLength: MAX_VALUES }),
  };
}

/** The innermost line of the subject's own code, such as `ask (src/client.ts:12)`. @param {any} error */
export function placeOf(error) {
  const lines = String(error?.stack).split("\n");
  // A syntax error has its place above the message, and no frame for it.
  if (error instanceof SyntaxError && /:\d+$/.test(lines[0] ?? "")) lines.unshift(`at ${lines[0]}:0`);
  for (const [, name, location = "", line] of lines.map((text) => FRAME.exec(text) ?? [])) {
    const file = location.startsWith("file:") ? fileURLToPath(location) : location;
    if (isAbsolute(file) && !file.startsWith(OUR_FOLDER) && !file.includes(`${sep}node_modules${sep}`)) {
      const place = `${relative(PROJECT, file).replace(/^\.\.\/.*\//, "")}:${line}`;
      return name && !/<anonymous>|^Declared\.run$/.test(name) ? `${name} (${place})` : place;
    }
  }
  return "";
}
