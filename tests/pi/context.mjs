// Usage: node context.mjs FILE...
// Prints, as one JSON line per session file, the context that Pi itself builds at the leaf.
// `entries` does not count the header.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

// The bundle is what `pi` runs, and it loads in a third of the time.
const main = import.meta.resolve("@earendil-works/pi-coding-agent");
const { estimateTokens, SessionManager } = await import(new URL("bundle/index.js", main));

function describe(file) {
  const folder = mkdtempSync(join(tmpdir(), "siftkit-pi-"));
  try {
    // Pi rewrites old and damaged files when it opens them, so it gets a writable copy.
    const copy = join(folder, "session.jsonl");
    writeFileSync(copy, readFileSync(file));
    const session = SessionManager.open(copy, folder);
    const { messages } = session.buildSessionContext();
    return {
      file,
      entries: session.getEntries().length,
      leafId: session.getLeafId(),
      messages,
      estimates: messages.map((message) => estimateTokens(message)),
    };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

const files = process.argv.slice(2);
if (files.length === 0) {
  console.error("usage: node context.mjs FILE...");
  process.exitCode = 2;
}
for (const file of files) {
  try {
    console.log(JSON.stringify(describe(file)));
  } catch (error) {
    console.error(`${file}: ${error.message}`);
    process.exitCode = 1;
  }
}
