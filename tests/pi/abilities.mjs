// Usage: node abilities.mjs
// Prints every chat model that Pi lists, given the models.json in PI_CODING_AGENT_DIR.

const main = import.meta.resolve("@earendil-works/pi-coding-agent");
const { ModelRuntime } = await import(new URL("bundle/index.js", main));
const runtime = await ModelRuntime.create();
if (runtime.getError()) throw new Error(runtime.getError());
console.log(JSON.stringify(runtime.getModels()));
