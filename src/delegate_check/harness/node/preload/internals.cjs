// The way to Node's private bindings and modules. They have no published types, so they are `any`.
"use strict";

/** @type {(id: string) => any} */
const internal = require;

/** @type {any} */
const privateProcess = process;

const { emitWarning } = process;
process.emitWarning = () => {}; // That module warns of itself on standard error, which is the subject's.
/** @type {(name: string) => any} */
const binding = internal("internal/test/binding").internalBinding;
process.emitWarning = emitWarning;

const builtins = internal("internal/modules/helpers").loadBuiltinModule("path").constructor.map;

/**
 * Change a built-in module once it is needed. Loading them all now would slow down every start.
 * @param {string} id
 * @param {(exports: any) => void} change
 */
function whenLoaded(id, change) {
  const builtin = builtins.get(id);
  if (builtin.loaded) return change(builtin.exports);
  const load = builtin.compileForInternalLoader;
  builtin.compileForInternalLoader = () => {
    builtin.compileForInternalLoader = load;
    change(load.call(builtin));
    return builtin.exports;
  };
}

module.exports = { binding, internal, privateProcess, whenLoaded };
