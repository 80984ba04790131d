// A real AgentSession whose tools are stubs and whose extension is watched.
import { join } from "node:path";
import { messageOf, note } from "./limitations.mjs";
import { trapModels } from "./traps.mjs";

const DIALOGS = ["select", "confirm", "input", "editor", "custom"];
const FREE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

export const hooks = { calls: {}, running: 0 };

function stubs(pi, job, execute) {
  return job.tools.map((name) => {
    const builtIn = pi[`create${name.charAt(0).toUpperCase()}${name.slice(1)}ToolDefinition`];
    const { description = name, promptSnippet, promptGuidelines } = builtIn?.(job.cwd) ?? {};
    const parameters = { type: "object", properties: {}, additionalProperties: true };
    const declared = { name, label: name, description, promptSnippet, promptGuidelines };
    return { ...declared, parameters, executionMode: "sequential", execute };
  });
}

/** Counts the calls of each hook, those subscribed to later included. */
function watchHooks(extension) {
  const watched = new WeakSet();
  const watch = (name, handler) => {
    hooks.calls[name] ??= 0;
    const counted = async (...given) => {
      hooks.calls[name]++;
      hooks.running++;
      try {
        const answer = await handler(...given);
        // Any other answer leaves the summary to Pi, so the one on offer must stand.
        const declines = name === "session_before_compact" && !answer?.cancel;
        return declines && !answer?.compaction ? undefined : answer;
      } finally {
        hooks.running--;
      }
    };
    return counted;
  };
  const { handlers } = extension;
  const set = handlers.set.bind(handlers);
  handlers.set = (name, list) => {
    // Pi calls the handlers of a copy, and unsubscribes by finding them in the list itself.
    if (!watched.has(list)) list.slice = () => list.map((handler) => watch(name, handler));
    watched.add(list);
    hooks.calls[name] ??= 0;
    return set(name, list);
  };
  for (const [name, list] of handlers) handlers.set(name, list);
}

function settingsFor(pi, job, store) {
  const settings = pi.SettingsManager.inMemory({
    ...job.settings,
    retry: { enabled: false },
    cacheWarming: "off",
    images: { autoResize: false },
    steeringMode: "all",
  });
  // Off for Pi alone: some extensions do nothing if they see it off in the settings.
  const compaction = settings.getCompactionSettings.bind(settings);
  settings.getCompactionSettings = (model) => {
    const usual = compaction(model);
    const keepRecentTokens = store.recordedTail ?? usual.keepRecentTokens;
    return { ...usual, keepRecentTokens, enabled: false };
  };
  return settings;
}

export function modelOf(runtime, { message: { provider, model: id, api }, window }) {
  const unlisted = { id, name: id, provider, api, baseUrl: "", input: ["text", "image"] };
  const listed = runtime.getModel(provider, id);
  const model = listed ?? { ...unlisted, reasoning: false, maxTokens: 32_000, cost: FREE };
  return { ...model, contextWindow: window };
}

/** `player` gives the recorded results and summaries. Returns nothing if loading failed. */
export async function openSession(pi, job, paths, player) {
  const { cwd, agentDir } = job;
  const settingsManager = settingsFor(pi, job, player.store);
  const resourceLoader = new pi.DefaultResourceLoader({
    ...{ cwd, agentDir, settingsManager, additionalExtensionPaths: paths },
    ...{ noExtensions: true, noSkills: true, noContextFiles: true, noThemes: true },
    extensionFactories: [(api) => api.on("session_before_compact", player.offerSummary)],
    // Pi loads ours last, but the last answer wins.
    extensionsOverride: ({ extensions, ...rest }) => ({
      ...rest,
      extensions: [extensions.at(-1), ...extensions.slice(0, -1)],
    }),
  });
  await resourceLoader.reload();
  const { extensions, errors, runtime } = resourceLoader.getExtensions();
  const tried = extensions.slice(1);
  if (errors.length || (paths.length && !tried.length)) {
    note("load", errors[0]?.error.replace("Failed to load extension: ", "") ?? "it holds none");
    return undefined;
  }
  tried.forEach(watchHooks);
  for (const [name, value] of paths.length ? Object.entries(job.flags) : []) {
    if (!tried.some(({ flags }) => flags.has(name))) note("setup", `flag --${name}`);
    runtime.flagValues.set(name, value);
  }
  const modelRuntime = await pi.ModelRuntime.create({
    authPath: join(agentDir, "auth.json"),
    modelsPath: null,
    refreshOnCreate: false,
  });
  trapModels(modelRuntime);
  const { session } = await pi.createAgentSession({
    ...{ cwd, agentDir, settingsManager, resourceLoader, modelRuntime },
    sessionManager: pi.SessionManager.inMemory(cwd, { id: "replay" }),
    model: modelOf(
      modelRuntime,
      job.entries.find(({ window }) => window),
    ),
    // These outrank both Pi's tools and the extension's, so no recorded call can run.
    customTools: stubs(pi, job, player.execute),
  });
  runtime.setModel = async (model) => note("switch", model?.id) ?? true;
  runtime.setThinkingLevel = (level) => note("thinking", level);
  return session;
}

export async function startExtensions(session) {
  const uiContext = { ...session.extensionRunner.getUIContext() };
  uiContext.notify = (text, level) => {
    if (level === "warning" || level === "error") note("warning", text);
  };
  for (const name of DIALOGS) {
    const unanswered = uiContext[name];
    uiContext[name] = () => note("dialog") ?? unanswered();
  }
  const onError = ({ event, error }) => note("throw", `${event}: ${messageOf(error)}`);
  await session.bindExtensions({ uiContext, onError });
}
