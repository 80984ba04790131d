// Plays a recorded branch through a session. Pi runs the loop; the recording gives every answer.
import { clock, fireTimers, realTimeout } from "./clock.mjs";
import { giveUp, messageOf, note } from "./limitations.mjs";
import { Requests } from "./requests.mjs";
import { modelOf } from "./session.mjs";
import { Store } from "./store.mjs";
import { callsOf, clone, hasFailed, same } from "./values.mjs";

const MOST_UNRECORDED = 20; // in a row, after which the extension is taken never to stop
const BUCKETS = ["input", "cacheRead", "cacheWrite"];

const roleOf = (entry) => entry.message?.role ?? entry.type;

function streamOf(message) {
  const last = hasFailed(message)
    ? { type: "error", reason: message.stopReason, error: message }
    : { type: "done", reason: message.stopReason, message };
  return {
    result: async () => message,
    async *[Symbol.asyncIterator]() {
      yield { type: "start", partial: message };
      yield last;
    },
  };
}

/** The recorded usage, with a prompt that has grown by so many tokens. */
function grown(usage, growth) {
  const prompt = BUCKETS.reduce((sum, name) => sum + usage[name], 0);
  if (!prompt || !growth) return usage;
  const ratio = Math.max(prompt + growth, 1) / prompt;
  const buckets = BUCKETS.map((name) => [name, Math.round(usage[name] * ratio)]);
  const totalTokens = buckets.reduce((sum, [, tokens]) => sum + tokens, usage.output);
  return { ...usage, ...Object.fromEntries(buckets), totalTokens };
}

export class Player {
  requests = [];
  #due; // the index of the reply that the next request gets
  #resuming = false;
  #unrecorded = 0;
  #prompt = "";

  /** `baseline` gives the size of each request with no extension; `inspect` sees each request. */
  constructor(pi, job, baseline, inspect) {
    Object.assign(this, { pi, job, baseline, inspect, entries: job.entries });
    this.seen = new Requests(pi, job.entries);
    this.store = new Store(pi, job, this.seen);
    this.execute = async (id) => this.store.resultOf(id);
    this.offerSummary = (event) => ({ compaction: this.store.summaryFor(event.preparation) });
  }

  attach(session) {
    this.session = session;
    this.store.attach(session);
    const { agent } = session;
    const around = (name, wrapper) => {
      const inner = agent[name].bind(agent);
      agent[name] = (...given) => wrapper(inner, ...given);
    };
    around("prompt", (inner, messages) => {
      const resuming = this.#resuming;
      this.#resuming = false;
      return inner(resuming ? messages.filter(({ role }) => role === "system") : messages);
    });
    around("prepareRequest", (inner, ...given) => {
      if (this.#due !== undefined) this.store.catchUp(this.#due);
      return inner(...given);
    });
    around("convertToLlm", (inner, messages) => {
      this.messages = messages;
      return inner(messages);
    });
    around("beforeToolCall", (inner, call) => this.#beforeCall(inner, call));
    around("finishTurn", (inner, turn, signal) => this.#finishTurn(inner, turn, signal));
    agent.streamFunction = (model, context, { signal }) =>
      streamOf(this.#reply(model, context, signal));
  }

  async play() {
    const { entries, store } = this;
    while (store.next < entries.length) {
      const at = store.next;
      const role = roleOf(entries[at]);
      const later = role === "user" ? this.#find(at + 1, "user", "assistant") : undefined;
      if (role === "user" && fireTimers(entries[at].time)) await this.settle();
      if (role === "compaction") await store.compact();
      else if (role === "assistant") await this.#run(at);
      else if (later && roleOf(entries[later]) === "assistant") await this.#run(later, at);
      else store.catchUp(at + 1);
    }
  }

  /** Waits for what an extension started and did not wait for, such as a compaction. */
  async settle() {
    do {
      await this.session.waitForIdle();
      await new Promise((done) => realTimeout(done));
    } while (!this.session.isIdle);
  }

  #find(start, ...roles) {
    for (let at = start; at < this.entries.length; at++) {
      if (roles.includes(roleOf(this.entries[at]))) return at;
    }
    return undefined;
  }

  async #useModelOf(reply) {
    const { session } = this;
    const model = modelOf(session.modelRuntime, this.entries[reply]);
    if (model.id === session.model.id && model.provider === session.model.provider) {
      session.agent.state.model = model;
    } else await session.setModel(model);
  }

  async #send(user, options) {
    const [{ text }, ...images] = this.store.awaitUser(user).content;
    this.#prompt = text;
    const preflightResult = (outcome) => outcome === "handled" && note("swallow");
    const given = { images: images.length ? images : undefined, preflightResult, ...options };
    await this.session.prompt(text, { expandPromptTemplates: false, ...given });
  }

  /** With no prompt, as after an error or a compaction, the last one is given but not stored. */
  async #run(reply, user) {
    const { session, store } = this;
    await this.#useModelOf(reply);
    this.#due = reply;
    this.#resuming = user === undefined;
    if (user !== undefined) await this.#send(user);
    else await session.prompt(this.#prompt, { expandPromptTemplates: false, source: "extension" });
    await this.settle();
    for (let tries = 0; store.next <= reply; tries++) {
      if (tries > MOST_UNRECORDED) giveUp("it lets no request through");
      [this.#due, this.#resuming] = [reply, true];
      await session.agent.prompt([]);
      await this.settle();
    }
    this.#due = undefined;
  }

  #reply(model, context, signal) {
    const index = this.#due;
    if (index === undefined || signal?.aborted) return this.#noReply(model, signal);
    [this.#due, this.#unrecorded] = [undefined, 0];
    const { position, message } = this.entries[index];
    const request = { position, ...this.seen.take(this.messages, model) };
    this.requests.push(request);
    this.inspect?.(index, context.messages);
    const growth = request.tokens - (this.baseline?.[position] ?? request.tokens);
    return this.store.awaitReply(index, { ...message, usage: grown(message.usage, growth) });
  }

  #noReply(model, signal) {
    if (signal?.aborted) this.#interrupted();
    else {
      note("request");
      if (++this.#unrecorded > MOST_UNRECORDED) giveUp("it keeps asking for more requests");
      void this.session.abort();
    }
    const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 };
    const usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, totalTokens: 0, cost };
    const { api, provider, id } = model;
    const empty = { role: "assistant", content: [], api, provider, model: id, usage };
    return { ...empty, stopReason: "aborted", timestamp: clock.now };
  }

  #interrupted() {
    if (this.#due !== undefined) note("abort");
    this.#due = undefined;
    this.session.clearQueue();
  }

  /** Whatever the hook decides, the call gets its recorded result: no other is known. */
  async #beforeCall(inner, call) {
    const { id, name } = call.toolCall;
    if (!this.store.hasResult(id)) return { block: true };
    const before = clone(call.args);
    try {
      if ((await inner(call))?.block) note("block", name);
      else if (!same(call.args, before)) note("rewrite", name);
    } catch (error) {
      note("throw", `tool_call: ${messageOf(error)}`);
    }
    return undefined;
  }

  async #finishTurn(inner, turn, signal) {
    const { entries, store } = this;
    const decision = await inner(turn, signal);
    const reply = this.#find(store.next, "assistant", "compaction", "branch_summary");
    const calls = hasFailed(turn.message) ? [] : callsOf(turn.message);
    const ranOn = calls.length > 0 && calls.every(({ id }) => store.wasAnswered(id));
    if (!ranOn || !reply || roleOf(entries[reply]) !== "assistant") {
      if (decision?.action === "continue" && !ranOn) note("request");
      return { action: "end" };
    }
    this.#due = reply;
    if (signal?.aborted) {
      this.#interrupted();
      return { action: "end" };
    }
    await this.#useModelOf(reply);
    for (let at = store.next; at < reply; at++) {
      if (roleOf(entries[at]) === "user") await this.#send(at, { streamingBehavior: "steer" });
    }
    return decision;
  }
}
