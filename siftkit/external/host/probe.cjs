// Preloaded into the `pi` on PATH, whatever launcher starts it, to learn its Node and its package.
const { existsSync, readFileSync, realpathSync, writeSync } = require("node:fs");
const { dirname, join } = require("node:path");

let folder = realpathSync(process.argv[1] ?? ".");
while (folder !== dirname(folder)) {
  folder = dirname(folder);
  const file = join(folder, "package.json");
  const { name, version } = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {};
  if (name?.endsWith("/pi-coding-agent")) {
    const found = { node: process.execPath, nodeVersion: process.versions.node, folder, version };
    writeSync(1, `\n${JSON.stringify(found)}`);
    process.exit(0);
  }
}
