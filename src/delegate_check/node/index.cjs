// What a subject imports as "delegate-check". It is CommonJS, so that `import` and `require` get the same copy.

/** A subject as it was declared. Python checks its options. */
class Declared {
  /** @param {string} kind @param {Record<string, any>} options @param {Function} run */
  constructor(kind, options, run) {
    this.kind = kind;
    this.options = options;
    this.run = run;
    /** Its stack has the line of the declaration. */
    this.origin = new Error();
  }
}

/** @param {string} name @param {string} kind */
function declaring(name, kind) {
  return (/** @type {any} */ options, /** @type {unknown} */ run) => {
    if (typeof options !== "object" || options === null || typeof run !== "function") {
      throw new TypeError(`${name} takes its options, and then a function: ${name}({ ... }, async (...) => ...)`);
    }
    return new Declared(kind, options, run);
  };
}

class DelegationError extends Error {
  /** @param {string} message */
  constructor(message, errorCode = "delegation_failed") {
    super(message);
    this.name = "DelegationError";
    this.errorCode = errorCode;
  }
}

const oneCall = declaring("oneCall", "one_call");
const executor = declaring("executor", "executor");
const subagents = declaring("subagents", "subagents");

module.exports = { oneCall, executor, subagents, DelegationError, Declared };
