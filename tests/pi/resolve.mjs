// Usage: node resolve.mjs PROVIDER/ID...
// Prints, as one JSON object, the size at which Pi itself would compact on each model, given the
// settings and models in PI_CODING_AGENT_DIR and in the project here.

// The bundle is what `pi` runs, and it loads in a third of the time.
const main = import.meta.resolve("@earendil-works/pi-coding-agent");
const bundle = new URL("bundle/index.js", main);
const { ModelRuntime, resolveCliModel, SettingsManager } = await import(bundle);
const modelRuntime = await ModelRuntime.create();
const settings = SettingsManager.create(process.cwd());

const sizes = {};
for (const name of process.argv.slice(2)) {
  const [cliProvider, ...id] = name.split("/");
  const { model, error } = resolveCliModel({ cliProvider, cliModel: id.join("/"), modelRuntime });
  if (error) throw new Error(error);
  sizes[name] = model.contextWindow - settings.getCompactionSettings(model).reserveTokens;
}
console.log(JSON.stringify(sizes));
