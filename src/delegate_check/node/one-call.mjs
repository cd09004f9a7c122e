// The protocol's methods for a subject that is one call.

import { RESULT } from "./executor.mjs";
import { fieldsOf, plain } from "./values.mjs";

/** @type {import("./guest.mjs").Kind} */
export async function startOneCall({ run }, world) {
  /** @type {Map<string, { controller: AbortController, ended: Promise<unknown> }>} */
  const calls = new Map();
  const sessions = new Map();
  /** @type {unknown[]} */
  const approvals = [];
  /** @type {Set<string | symbol>} */
  const used = new Set();
  const describe = () => ({
    parameters: ["session", "approve"].filter((name) => used.has(name)),
    can_cancel: used.has("signal"),
  });
  return {
    started: describe(),
    methods: {
      describe,
      async call({ operation, task, conversation, decision }) {
        const controller = new AbortController();
        if (!sessions.has(conversation)) sessions.set(conversation, {});
        /** @param {unknown} tool @param {unknown} given */
        function approve(tool, given) {
          approvals.push({ operation, tool: String(tool), arguments: plain(given), decision });
          if (decision === null) throw new Error("Nobody can be asked for approval.");
          return decision;
        }
        const context = { signal: controller.signal, session: sessions.get(conversation), approve };
        const running = Promise.resolve(run(world, task, notingUse(context, used)));
        calls.set(operation, { controller, ended: running.catch(() => {}) });
        const answer = await running;
        if (typeof answer === "string" || answer === undefined || answer === null) return answer;
        return fieldsOf(answer, RESULT) ?? { _unknown_type: answer.constructor?.name ?? "Object" };
      },
      cancel: ({ operation }) => calls.get(operation)?.controller.abort(),
      approvals: () => approvals,
    },
    async cleanUp() {
      for (const call of calls.values()) call.controller.abort();
      if (used.has("signal")) await Promise.all([...calls.values()].map((call) => call.ended));
    },
  };
}

/**
 * To read a property is what naming the parameter is in Python. To copy them all, as `{ ...context }` does, is not.
 * @param {object} context @param {Set<string | symbol>} used
 */
function notingUse(context, used) {
  let beingCopied = new Set();
  return new Proxy(context, {
    ownKeys(target) {
      beingCopied = new Set(Reflect.ownKeys(target));
      return [...beingCopied];
    },
    get(target, name) {
      if (!beingCopied.delete(name)) used.add(name);
      return Reflect.get(target, name);
    },
  });
}
