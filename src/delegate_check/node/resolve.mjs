// A module hook, which finds "delegate-check" without an install.

/** @type {import("node:module").ResolveHookSync} */
export function resolve(specifier, context, next) {
  if (specifier !== "delegate-check") return next(specifier, context);
  return { url: new URL("index.cjs", import.meta.url).href, format: "commonjs", shortCircuit: true };
}
