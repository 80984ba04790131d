// Noticing what an extension does outside Pi. Node refuses some of it, but extensions swallow that.
import childProcess from "node:child_process";
import dgram from "node:dgram";
import dns from "node:dns";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import net from "node:net";
import { basename, dirname, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import workerThreads from "node:worker_threads";
import { note } from "./limitations.mjs";

const { existsSync } = fs;
const STARTS = ["spawn", "spawnSync", "exec", "execSync", "execFile", "execFileSync", "fork"];
const READS = /^(readFile|readdir|opendir|open|l?stat|access|exists|glob|createReadStream)(Sync)?$/;
const MODEL_CALLS = /^(getAuth$|stream|complete|classify|generate)/;
const SYSTEM_FILE = /^\/(dev|etc|proc|sys)\/|\/node_modules(\/|$)/;
const SETTINGS_FILE = /(^|\/)\.(?!git)[^./]/;
const CREDENTIAL = /_(API_KEY|AUTH_TOKEN|OAUTH_TOKEN)$/;

function refusal(kind, example) {
  note(kind, example);
  return Object.assign(new Error(`a replay allows no ${kind}`), { code: "ERR_ACCESS_DENIED" });
}

function refuse(owner, names, kind, describe = () => "") {
  for (const name of names) {
    owner[name] = function refused(first) {
      throw refusal(kind, describe(first));
    };
  }
}

const isInside = (path, folder) => `${path}/`.startsWith(`${folder}/`);

/** Whether the code that called `trap` is other than Node's and Pi's. */
function calledByExtension(trap, piFolder) {
  const trace = {};
  Error.captureStackTrace(trace, trap);
  const frames = decodeURI(trace.stack.replace(/%(?![0-9A-F]{2})/g, "%25")).split("\n");
  const caller = frames.slice(1).find((frame) => !/node:|<anonymous>\)/.test(frame));
  const isOurs = caller?.includes(piFolder) || caller?.includes(import.meta.dirname);
  return caller !== undefined && !isOurs && !caller.includes("/node_modules/jiti/");
}

/** Returns a function to call at the end, when it is known which files the extension made. */
function watchFiles({ scratch, cwd, recordedCwd, ownFolder, piFolder, outputs }) {
  const wanted = new Set();
  const isProjectFile = (path) => {
    if (isInside(path, outputs)) return true;
    const project = [cwd, recordedCwd].find((folder) => folder && isInside(path, folder));
    if (project !== cwd && isInside(path, scratch)) return false;
    if (isInside(path, piFolder) || SYSTEM_FILE.test(path)) return false;
    if (isInside(path, ownFolder) && !(project && isInside(project, ownFolder))) return false;
    return !SETTINGS_FILE.test(project ? relative(project, path) : path);
  };
  for (const owner of [fs, fs.promises]) {
    for (const name of Object.keys(owner).filter((each) => READS.test(each))) {
      const lists = /dir|glob/.test(name);
      const apply = (real, self, given) => {
        const file = given[0] instanceof URL ? fileURLToPath(given[0]) : given[0];
        const path = typeof file === "string" ? resolve(file) : cwd;
        const counts = isInside(cwd, path) ? lists : isProjectFile(path);
        if (counts && calledByExtension(apply, piFolder)) wanted.add(path);
        return Reflect.apply(real, self, given);
      };
      owner[name] = new Proxy(owner[name], { apply });
    }
  }
  return () => {
    for (const path of wanted) {
      const isOwn = isInside(dirname(path), cwd) && existsSync(path);
      if (isInside(path, outputs)) note("output");
      else if (!isOwn) note("file", path === cwd ? "." : basename(path));
    }
  };
}

export function setTraps(places) {
  refuse(childProcess, STARTS, "program", (command) => basename(String(command).split(" ")[0]));
  refuse(workerThreads, ["Worker"], "program", () => "a worker thread");
  refuse(net.Socket.prototype, ["connect"], "network");
  refuse(net.Server.prototype, ["listen"], "network");
  refuse(dgram, ["createSocket"], "network");
  for (const owner of [dns, dns.promises, dns.Resolver.prototype]) {
    const lookUps = Object.keys(owner).filter((name) => /^(lookup|resolve|reverse)/.test(name));
    refuse(owner, lookUps, "network");
  }
  globalThis.fetch = async (url) => {
    throw refusal("network", URL.parse(url?.url ?? url)?.host ?? "");
  };
  const get = (variables, name) => {
    const isMissingKey = typeof name === "string" && CREDENTIAL.test(name) && !variables[name];
    if (isMissingKey && (places.isInHook() || calledByExtension(get, places.piFolder))) {
      note("credential", name);
    }
    return variables[name];
  };
  const set = (variables, name, value) => Reflect.set(variables, name, value);
  process.env = new Proxy(process.env, { get, set });
  const finish = watchFiles(places);
  syncBuiltinESMExports();
  return finish;
}

export function trapModels(runtime) {
  const methods = Object.getOwnPropertyNames(Object.getPrototypeOf(runtime));
  const calls = methods.filter((name) => MODEL_CALLS.test(name));
  refuse(runtime, calls, "model");
  runtime.hasConfiguredAuth = () => true;
  runtime.checkAuth = async () => ({ type: "api_key" });
  // Its search for every provider's key would count as the extension's.
  runtime.refresh = async () => ({ aborted: false, errors: new Map() });
  runtime.getAvailableSnapshot = () => runtime.getModels();
  runtime.getAvailable = async (provider) => runtime.getModels(provider);
}
