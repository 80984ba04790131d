// Replays one recorded branch in Pi. Reads a job from standard input, and prints a line of JSON
// for each run: first one with no extension, unless the job brings its sizes, then the extension's.
import { json } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { clock, fixChance, fixClock, watchTimers } from "./clock.mjs";
import { giveUp, limitations, messageOf, note } from "./limitations.mjs";
import { Player } from "./player.mjs";
import { hooks, openSession, startExtensions } from "./session.mjs";
import { setTraps } from "./traps.mjs";
import { clone, same } from "./values.mjs";

const job = await json(process.stdin);
const pi = await import(pathToFileURL(job.piEntry));
const write = process.stdout.write.bind(process.stdout);
const printLine = (line) => new Promise((done) => write(`\n${line}\n`, done));

/** The extension prints here too, so our lines are marked. */
const print = (run) => printLine(job.mark + JSON.stringify(run));

async function replay(paths, baseline, inspect) {
  const started = process.cpuUsage();
  clock.now = job.entries[0].time;
  const player = new Player(pi, job, baseline, inspect);
  const session = await openSession(pi, job, paths, player);
  const loaded = process.cpuUsage(started);
  if (!session) return {};
  player.attach(session);
  await startExtensions(session);
  const runner = session.extensionRunner;
  for (const command of paths.length ? job.setup : []) {
    const [name] = command.split(" ");
    if (runner.getCommand(name.slice(1))) await session.prompt(command);
    else note("setup", `command ${name}`);
    await player.settle();
  }
  await player.play();
  await runner.emit({ type: "session_shutdown", reason: "quit" });
  const { user, system } = process.cpuUsage(started);
  const { results, edits, compactions } = player.store;
  return {
    ...{ requests: player.requests, results, edits, compactions, hooks: hooks.calls },
    commands: runner.getRegisteredCommands().map(({ name }) => name),
    tools: runner.getAllRegisteredTools().map(({ definition }) => definition.name),
    seconds: (user + system - loaded.user - loaded.system) / 1e6,
  };
}

/** With no extension, each request must be the context that Pi builds from the recording. */
async function prove() {
  const byId = new Map(job.entries.map((entry) => [entry.id, entry]));
  const conversation = (messages) => messages.filter(({ role }) => role !== "system");
  const isSame = (one, other) =>
    ["role", "toolCallId", "toolName", "isError", "content"].every((key) =>
      same(one[key], other[key]),
    );
  let differsAt;
  const run = await replay([], undefined, (index, messages) => {
    const { parentId, position } = job.entries[index];
    const context = pi.buildSessionContext(job.entries, parentId, byId);
    const recorded = conversation(pi.convertToLlm(context.messages));
    const sent = conversation(messages);
    const agrees =
      sent.length === recorded.length && sent.every((each, at) => isSame(each, recorded[at]));
    if (!agrees) differsAt ??= position;
  });
  await print({ ...run, differsAt });
  if (differsAt !== undefined) process.exit(0);
  return Object.fromEntries(run.requests.map(({ position, tokens }) => [position, tokens]));
}

try {
  globalThis.structuredClone = clone;
  fixClock();
  pi.initTheme("dark");
  const baseline = job.baseline ?? (await prove());
  await printLine(job.startMark);
  for (const event of ["uncaughtException", "unhandledRejection"]) {
    process.on(event, (error) => note("throw", messageOf(error)));
  }
  fixChance(job.seed);
  watchTimers();
  const noteFiles = setTraps({ ...job, isInHook: () => hooks.running > 0 });
  const run = await replay([job.extension], baseline);
  noteFiles();
  await print({ ...run, limitations });
} catch (error) {
  giveUp(messageOf(error));
}
process.exit(0);
