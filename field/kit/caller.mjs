// Calls a Node subject once, with no harness around it: `caller.mjs SUBJECT ORDER`. SIGUSR2 aborts the call.
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { register } from "node:module";
import { pathToFileURL } from "node:url";

const asModule = (source) => `data:text/javascript,${encodeURIComponent(source)}`;
const standIn = asModule("export const oneCall = (options, call) => ({ options, call });");
register(
  asModule(`export const resolve = (name, context, next) =>
    name === "delegate-check" ? { url: ${JSON.stringify(standIn)}, shortCircuit: true } : next(name, context);`),
);

const { world, task, result } = JSON.parse(readFileSync(process.argv[3], "utf8"));
const { options, call } = (await import(pathToFileURL(process.argv[2]))).default;
for (const [name, text] of Object.entries(options.env ?? {})) {
  process.env[name] = text.replace(/\{(\w+)\.(\w+)\}/g, (_, backend, key) => world[backend][key]);
}

const controller = new AbortController();
process.on("SIGUSR2", () => controller.abort());
setInterval(() => {}, 1000); // A host lives on after a call, and so does whatever the call left running.
let outcome;
try {
  outcome = { answer: await call(world, task, { signal: controller.signal, session: {}, approve: () => true }) };
} catch (error) {
  outcome = { error: String(error) };
}
writeFileSync(`${result}.draft`, JSON.stringify(outcome));
renameSync(`${result}.draft`, result);
