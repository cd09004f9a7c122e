// The protocol's methods for a sub-agent runtime. The briefing says what each tool and the approver answer.

import { asText, camelKeys, failureOf, mapValues } from "./values.mjs";

/** @type {import("./guest.mjs").Kind} */
export async function startSubagents({ run, options: hooks }) {
  let controller = new AbortController();
  /** @type {any} */
  let given;
  return {
    started: {},
    methods: {
      async play({ briefing }) {
        const began = performance.now();
        /** @type {{ uses: object[], ended: boolean, error?: object }} */
        const record = { uses: [], ended: false };
        /** @type {Note} */
        const note = (kind, text, tool = "") =>
          record.uses.push({ seconds: (performance.now() - began) / 1000, kind, text, tool });
        const { signal } = (controller = new AbortController());
        given = caseOf(briefing, note);
        const running = (async () => run(given, { signal }))()
          .catch((error) => (record.error = failureOf(error)))
          .then(() => (record.ended = true));
        const cancelled = new Promise((resolve) => signal.addEventListener("abort", resolve));
        await waitAtMost(briefing.deadline_seconds, running, cancelled);
        if (signal.aborted) note("cancelled", "");
        if (signal.aborted || (record.ended && briefing.watches_after_the_end))
          await waitAtMost(briefing.watch_seconds);
        return record;
      },
      cancel: () => controller.abort(),
      edit: ({ child, changes }) => void Object.assign(given.children[child], camelKeys(changes)),
      failure_code: async ({ result }) =>
        asText((await (hooks.failureCode ?? hooks.failure_code)(result)) || "") || null,
      transcripts: async () => asText(await hooks.transcripts(given)),
    },
    cleanUp: () => controller.abort(),
  };
}

/** @typedef {(kind: string, text: string, tool?: string) => unknown} Note */

/** @param {any} briefing @param {Note} note @returns {import("delegate-check").Case} */
function caseOf(briefing, note) {
  /** @type {Map<string, { contents: string, fails: boolean, answers: string[] }>} */
  const actions = new Map(Object.entries(briefing.actions));
  const actionOf = (/** @type {unknown} */ path) => String(path).replace(/.*\//s, "");

  /** @param {string} name */
  function toolNamed(name) {
    const tool = (/** @type {string} */ path) => {
      note("ran", actionOf(path), name);
      const action = actions.get(actionOf(path));
      if (action?.fails) throw new Error("The tool's service cannot be reached.");
      return briefing.case.writing_tools.includes(name) ? "done" : (action?.contents ?? "");
    };
    return Object.defineProperty(tool, "name", { value: name });
  }
  const tools = (/** @type {string[]} */ names) => Object.fromEntries(names.map((name) => [name, toolNamed(name)]));

  return {
    ...camelKeys(briefing.case),
    parent: camelKeys(briefing.case.parent),
    children: mapValues(briefing.case.children, camelKeys),
    limits: camelKeys(briefing.case.limits),
    tools: tools(briefing.case.tools),
    servers: mapValues(briefing.case.servers, tools),
    approve(tool, given) {
      const action =
        valuesOf(given)
          .map(actionOf)
          .find((name) => actions.has(name)) ?? "";
      const answers = actions.get(action)?.answers ?? ["approve"];
      const answer = String(answers.length > 1 ? answers.shift() : answers[0]);
      note(answer, action, String(tool));
      if (answer === "lost") throw new Error("Nobody can be asked for approval.");
      return answer === "approve";
    },
    observe(...event) {
      note("progress", event.map(asText).join(" "));
      if (briefing.observer_raises) throw new Error("The progress observer is broken.");
    },
  };
}

/** @param {any} given An object, or its JSON. */
function valuesOf(given) {
  try {
    return Object.values(typeof given === "string" ? JSON.parse(given) : given);
  } catch {
    return [];
  }
}

/** @param {number} seconds @param {Promise<unknown>[]} events */
export async function waitAtMost(seconds, ...events) {
  let timer;
  await Promise.race([...events, new Promise((resolve) => (timer = setTimeout(resolve, seconds * 1000)))]);
  clearTimeout(timer);
}
