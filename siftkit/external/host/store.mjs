// Keeps the live session in step with the recording, and notes what an extension stores in it.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { clock } from "./clock.mjs";
import { note } from "./limitations.mjs";
import { clone, same } from "./values.mjs";

export class Store {
  next = 0; // the index of the first entry that is not stored yet
  results = {}; // by position: the content of those that were stored changed
  edits = [];
  compactions = [];
  #ids = []; // by index, in the live session
  #indexes = new Map(); // by live id
  #users = new Map(); // on their way, by time
  #reply;
  #calls = new Map(); // of the latest reply, by id: the indexes of their results
  #executed = new Set();
  #compaction; // the recorded one that is on offer

  constructor(pi, job, seen) {
    Object.assign(this, {
      pi,
      seen,
      entries: job.entries,
      standIn: job.standInSummary,
      outputs: job.outputs,
    });
  }

  attach(session) {
    this.session = session;
    const manager = session.sessionManager;
    this.direct = {};
    const divert = (name, replacement) => {
      this.direct[name] = manager[name].bind(manager);
      manager[name] = replacement;
    };
    divert("appendMessage", (message) => this.#message(message));
    divert("appendContextEdit", (...given) => this.#edit(...given));
    divert("appendCompaction", (...given) => this.#compacted(...given));
  }

  awaitUser(index) {
    clock.now = this.entries[index].time;
    this.#users.set(clock.now, index);
    return clone(this.entries[index].message);
  }

  awaitReply(index, message) {
    this.#reply = index;
    this.#calls = Map.groupBy(
      this.entries[index].results,
      (at) => this.entries[at].message.toolCallId,
    );
    return clone(message);
  }

  wasAnswered = (callId) => this.#calls.has(callId);

  hasResult = (callId) => this.#calls.get(callId)?.length > 0;

  resultOf(callId) {
    const [index] = this.#calls.get(callId) ?? [];
    const { content, details, isError, usage } = clone(this.entries[index].message);
    clock.now = this.entries[index].time;
    this.#executed.add(index);
    if (details?.fullOutputPath) {
      // The file of the whole output is long gone. What was recorded of it stands in.
      details.fullOutputPath = join(this.outputs, `${index}.log`);
      writeFileSync(details.fullOutputPath, content[0]?.text ?? "");
    }
    return { content, details, isError, usage };
  }

  #indexOf({ role, timestamp, toolCallId }) {
    if (role === "toolResult") return this.#calls.get(toolCallId)?.shift();
    let index;
    if (role === "assistant") [index, this.#reply] = [this.#reply, undefined];
    if (role === "user") index = this.#users.get(timestamp);
    if (role === "user") this.#users.delete(timestamp);
    return index;
  }

  /** Pi stores a message of the run. */
  #message(message) {
    const index = this.#indexOf(message);
    const isResult = message.role === "toolResult";
    if (index === undefined) return isResult ? undefined : this.direct.appendMessage(message);
    if (index < this.next) return undefined;
    this.catchUp(index);
    const { message: recorded, position } = this.entries[index];
    if (isResult && !this.#executed.has(index)) {
      if (!this.session.getActiveToolNames().includes(recorded.toolName)) {
        note("disable", recorded.toolName);
      }
      Object.assign(message, clone(recorded));
    }
    const content = this.seen.contentOf(message);
    if (isResult && !same(content, recorded.content)) this.results[position] = clone(content);
    this.seen.expect(index, { ...(isResult ? message : recorded), timestamp: message.timestamp });
    return this.#stored(this.direct.appendMessage(message));
  }

  #stored(id) {
    if (id) this.#indexes.set(id, this.next);
    this.#ids[this.next++] = id;
    return id;
  }

  /** Stores the entries before that index without a run, so no hook sees them. */
  catchUp(end) {
    while (this.next < end) {
      const entry = this.entries[this.next];
      clock.now = entry.time;
      if (entry.type === "compaction") this.#recordedCompaction();
      else this.#stored(this.#append(clone(entry)));
    }
    clock.now = this.entries[end]?.time ?? clock.now;
  }

  #append(entry) {
    const manager = this.session.sessionManager;
    const { type, target, replacement } = entry;
    if (type === "context_edit" && this.#ids[target]) {
      const [message] = this.pi.sessionEntryToContextMessages(this.entries[target]);
      this.seen.expect(target, replacement && { ...message, ...replacement });
      return this.direct.appendContextEdit(this.#ids[target], replacement);
    }
    const [message] = this.pi.sessionEntryToContextMessages(entry);
    if (!message || message.role === "system") return undefined;
    this.seen.expect(this.next, message);
    if (type === "message") return this.direct.appendMessage(message);
    if (type === "branch_summary")
      return manager.branchWithSummary(manager.getLeafId(), entry.summary);
    return manager.appendCustomMessageEntry(
      entry.customType,
      entry.content,
      entry.display,
      entry.details,
    );
  }

  get #after() {
    return this.entries[Math.max(this.next - 1, 0)].position;
  }

  #edit(targetId, replacement) {
    const id = this.direct.appendContextEdit(targetId, replacement);
    const target = this.entries[this.#indexes.get(targetId)]?.position;
    if (target !== undefined) this.edits.push({ after: this.#after, target, replacement });
    return id;
  }

  /** What Pi's model would have written: the recorded summary, or else a stand-in. */
  summaryFor({ firstKeptEntryId, tokensBefore }) {
    const recorded = this.#compaction;
    if (!recorded) return { summary: this.standIn, firstKeptEntryId, tokensBefore };
    const cut = this.#ids.slice(recorded.cut).find(Boolean);
    return {
      summary: recorded.summary,
      firstKeptEntryId: cut,
      tokensBefore,
      details: recorded.details,
    };
  }

  /** How much the recorded compaction on offer kept, so that Pi proposes the same cut. */
  get recordedTail() {
    if (!this.#compaction) return undefined;
    const kept = this.entries.slice(this.#compaction.cut, this.next);
    const messages = kept.flatMap(this.pi.sessionEntryToContextMessages);
    return messages.reduce((sum, message) => sum + this.pi.estimateTokens(message), 0);
  }

  /** Offers the next entry, a recorded compaction, to the extension's hooks. */
  async compact() {
    const entry = this.entries[this.next];
    clock.now = entry.time;
    if (this.#isOvertaken(entry)) return this.#cancelled();
    this.session.refreshContext();
    this.#compaction = entry;
    const failure = await this.session.compact().then(
      () => undefined,
      (error) => error,
    );
    if (!this.#compaction) return undefined;
    this.#compaction = undefined;
    // Pi also refuses when it finds too little to summarise.
    return /cancelled/i.test(failure?.message) ? this.#cancelled() : this.#recordedCompaction();
  }

  /** The extension has cut deeper already. */
  #isOvertaken({ cut }) {
    return this.compactions.length > 0 && cut < this.seen.kept;
  }

  #cancelled() {
    this.#stored(undefined);
    this.compactions.push({ after: this.#after, cancelled: true });
  }

  #recordedCompaction() {
    this.#compaction = this.entries[this.next];
    if (this.#isOvertaken(this.#compaction)) this.#cancelled();
    else {
      const { summary, firstKeptEntryId, tokensBefore } = this.summaryFor(this.#compaction);
      this.#compacted(summary, firstKeptEntryId, tokensBefore);
    }
    this.#compaction = undefined;
  }

  #compacted(summary, firstKeptId, ...rest) {
    const recorded = this.#compaction;
    const offered = recorded && this.summaryFor(recorded);
    const id = this.direct.appendCompaction(summary, firstKeptId, ...rest);
    const live = this.session.sessionManager.getBranch().map((entry) => entry.id);
    const tail = live.includes(firstKeptId) ? live.slice(live.indexOf(firstKeptId)) : [];
    const first = this.#indexes.get(tail.find((each) => this.#indexes.has(each)));
    if (recorded) this.#stored(id);
    this.#compaction = undefined;
    Object.assign(this.seen, { kept: first ?? this.next, summary });
    if (summary !== offered?.summary || firstKeptId !== offered.firstKeptEntryId) {
      const own = summary === this.standIn ? undefined : summary;
      const firstKept = this.entries[first]?.position;
      this.compactions.push({ after: this.#after, firstKept, summary: own });
    }
    return id;
  }
}
