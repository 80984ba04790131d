// What each request holds, told as its differences from the stored conversation.
import { note } from "./limitations.mjs";
import { callsOf, clone, hasFailed, same } from "./values.mjs";

const CHARS_PER_TOKEN = 4;

const blocksOf = (content) =>
  typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);

function folded(systemMessages) {
  const texts = [];
  const sections = {};
  const tools = new Map();
  for (const message of systemMessages) {
    texts.push(...blocksOf(message.content).map((block) => block.text));
    Object.assign(sections, message.sections);
    for (const tool of message.toolsRemoved ?? []) tools.delete(tool.name);
    for (const tool of message.toolsAdded ?? []) tools.set(tool.name, JSON.stringify(tool));
  }
  const text = [...texts, ...Object.values(sections)].filter(Boolean).join("\n\n");
  return { text, tools: Object.fromEntries(tools) };
}

/** An index is a place in `entries`, the recorded branch. */
export class Requests {
  kept = 0; // the index at which the latest compaction cut
  summary;
  #stored = []; // by index: role, content, tokens, and Pi's estimate
  #byTime = new Map();
  #byCall = new Map();
  #forms = new Map();
  #system = [];
  #prompt = { text: "", tools: {} };

  constructor(pi, entries) {
    this.pi = pi;
    this.entries = entries;
  }

  /** The content that the model gets, if it gets any. */
  contentOf(message) {
    const sent = hasFailed(message) ? undefined : this.pi.convertToLlm([message])[0];
    return sent && blocksOf(sent.content);
  }

  #estimate(content) {
    return this.pi.estimateTokens({ role: "assistant", content }) + this.#imageEstimate(content);
  }

  #imageEstimate(content) {
    const images = content.filter((block) => block.type === "image");
    return this.pi.estimateTokens({ role: "user", content: images });
  }

  /** From now on a request is expected to hold this message; with none, to lack it. */
  expect(index, message) {
    const content = message && clone(this.contentOf(message));
    if (!content) {
      this.#stored[index] = undefined;
      return;
    }
    const [recorded] = this.pi.sessionEntryToContextMessages(this.entries[index]);
    const rate = this.entries[index].tokens / this.#estimate(this.contentOf(recorded) ?? []);
    const scale = Number.isFinite(rate) ? rate : 1;
    const tokens = scale * this.#estimate(content);
    this.#stored[index] = { role: message.role, content, scale, tokens };
    this.#byTime.set(message.timestamp, index);
    if (message.role === "toolResult") this.#byCall.set(message.toolCallId, index);
  }

  #indexOf(message) {
    const index = this.#byTime.get(message.timestamp);
    if (this.#stored[index]?.role === message.role) return index;
    return message.role === "toolResult" ? this.#byCall.get(message.toolCallId) : undefined;
  }

  /** The changes since the previous request, and a rough size for the simulated usage. */
  take(messages, model) {
    const stored = this.#stored;
    const forms = new Map();
    const formAt = (index) => forms.get(index) ?? forms.set(index, {}).get(index);
    let next = this.kept;
    let tokens = 0;
    let hasSummary = this.summary === undefined;
    const skipTo = (end) => {
      for (; next < end; next++) if (stored[next]) formAt(next).removed = true;
    };
    // An insertion belongs to the message before it, or else to the first.
    let anchor = next;
    while (anchor < stored.length && !stored[anchor]) anchor++;
    for (const message of messages) {
      const content = message.role === "system" ? undefined : this.contentOf(message);
      if (!content) continue;
      const index = this.#indexOf(message);
      if (index >= next && stored[index]) {
        skipTo(index);
        [anchor, next] = [index, index + 1];
        const isSame = same(content, stored[index].content);
        if (!isSame) formAt(index).content = content;
        tokens += isSame ? stored[index].tokens : stored[index].scale * this.#estimate(content);
        continue;
      }
      tokens += this.#estimate(content);
      if (!hasSummary && message.summary === this.summary) hasSummary = true;
      else if (stored[anchor])
        formAt(anchor).inserted = [...(formAt(anchor).inserted ?? []), content];
    }
    skipTo(stored.length);
    if (!hasSummary) note("summary");
    if (forms.size) this.#checkPairs(messages);
    const prompt = this.#promptChange(messages, model);
    const { text, tools } = this.#prompt;
    tokens += (text.length + Object.values(tools).join("").length) / CHARS_PER_TOKEN;
    return { forms: this.#formChanges(forms), prompt, tokens };
  }

  #formChanges(forms) {
    const changes = {};
    for (const index of this.#forms.keys()) {
      if (forms.has(index)) continue;
      if (index >= this.kept && this.#stored[index]) changes[this.entries[index].position] = {};
      this.#forms.delete(index);
    }
    for (const [index, form] of forms) {
      if (same(form, this.#forms.get(index))) continue;
      const copy = JSON.parse(JSON.stringify(form));
      this.#forms.set(index, copy);
      changes[this.entries[index].position] = copy;
    }
    return changes;
  }

  #promptChange(messages, model) {
    const [before, system] = [this.#system, messages.filter(({ role }) => role === "system")];
    if (same(system, before)) return undefined;
    const [was, prompt] = [this.#prompt, folded(system)];
    [this.#system, this.#prompt] = [clone(system), prompt];
    if (same(prompt, was)) return undefined;
    const isPatch = same(system.slice(0, before.length), before) && same(prompt.tools, was.tools);
    return { ...prompt, inPlace: isPatch && !!model.compat?.supportsMidConvoSystemMessages };
  }

  #checkPairs(messages) {
    const replies = messages.filter((each) => each.role === "assistant" && !hasFailed(each));
    const made = replies.flatMap((each) => callsOf({ content: blocksOf(each.content) }));
    const calls = new Set(made.map((call) => call.id));
    const answers = new Set(messages.map((each) => each.toolCallId).filter(Boolean));
    const wasPaired = (id) => {
      const index = this.#byCall.get(id);
      const { reply } = this.entries[index] ?? {};
      return index === undefined ? answers.has(id) : reply >= this.kept && this.#stored[reply];
    };
    if ([...calls.symmetricDifference(answers)].some(wasPaired)) note("pairs");
  }
}
