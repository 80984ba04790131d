"""Building small sessions whose right figures are easy to work out.

The made-up provider counts 4 characters to a token and caches the whole previous prompt.
"""

import json
from datetime import UTC, datetime

START = 1_790_000_000
RATES = {"input": 3.0, "output": 15.0, "cacheRead": 0.3, "cacheWrite": 3.75}
PRICE = "input=3,output=15,cache_read=0.3,cache_write=3.75"
SUMMARY_WRAPPER = 27


def prose(tokens, seed=0):
    """Text of that size that sift leaves alone: one line."""
    return (f"note {seed} then the crew went on to map out all of it and " * (tokens // 8 + 1))[
        : 4 * tokens
    ]


def source_code(functions=12, seed=0):
    """Python that sift shortens to the start of each function."""
    return "".join(
        f"def handler_{seed}_{number}(order):\n"
        + "".join(
            f"    order.total += rate({seed}, {number}, {line}) * order.amount\n"
            for line in range(14)
        )
        + "    return order\n\n\n"
        for number in range(functions)
    )


def usage(plain=0, output=0, read=0, write=0, rates=RATES):
    tokens = {"input": plain, "output": output, "cacheRead": read, "cacheWrite": write}
    cost = {name: count * rates[name] / 1e6 for name, count in tokens.items()}
    return tokens | {
        "totalTokens": sum(tokens.values()),
        "cost": cost | {"total": sum(cost.values())},
    }


def _iso(seconds):
    return (
        datetime.fromtimestamp(seconds, UTC)
        .isoformat(timespec="milliseconds")
        .replace("+00:00", "Z")
    )


class Builder:
    """Each method adds an entry under the current leaf and returns its id."""

    def __init__(
        self,
        session_id="session-1",
        *,
        head=2000,
        start=START,
        cwd="/project",
        model="test-model",
        provider="test",
    ):
        self.header = {
            "type": "session",
            "version": 3,
            "id": session_id,
            "timestamp": _iso(start),
            "cwd": cwd,
        }
        self.entries, self.now, self.leaf = [], start, None
        self.provider, self.model, self.rates = provider, model, RATES
        self.head = head  # tokens that the file does not show
        self.context = []  # id and tokens of each message
        self.cached = 0
        self._states = {}
        self._calls = []

    @property
    def prompt(self):
        return self.head + sum(tokens for _, tokens in self.context)

    def add(self, kind, tokens=0, **fields):
        self.now += 5
        own_id = f"{len(self.entries) + 1:08x}"
        links = {"id": own_id, "parentId": self.leaf, "timestamp": _iso(self.now)}
        self.entries.append({"type": kind, **links, **fields})
        self.context = [*self.context, (own_id, tokens)]
        self.leaf, self._states[own_id] = own_id, (self.context, self.head)
        return own_id

    def message(self, role, tokens, **fields):
        return self.add(
            "message", tokens, message={"role": role, **fields, "timestamp": (self.now + 5) * 1000}
        )

    def system(self, sections, tools=()):
        declared = [{"name": name, "description": prose(60)} for name in tools]
        self.head += len("".join(filter(None, sections.values())) + json.dumps(declared)) // 4
        return self.message("system", 0, content="", sections=sections, toolsAdded=declared)

    def user(self, text="Please go on."):
        return self.message("user", len(text) // 4, content=[{"type": "text", "text": text}])

    def reply(self, text="Done.", *, calls=(), stop=None, read=None, **fields):
        """`calls` are pairs of a tool's name and its arguments. `read` overrides the cache."""
        content = [{"type": "text", "text": text}]
        self._calls = [(f"call_{len(self.entries)}_{n}", *call) for n, call in enumerate(calls)]
        content += [
            {"type": "toolCall", "id": own, "name": name, "arguments": given}
            for own, name, given in self._calls
        ]
        output = max(1, (len(text) + sum(len(json.dumps(call)) for call in calls)) // 4)
        read = min(self.cached if read is None else read, self.prompt)
        billed = usage(0, output, read, self.prompt - read, self.rates)
        self.cached = self.prompt
        stop = stop or ("toolUse" if calls else "stop")
        fields = {
            "content": content,
            "provider": self.provider,
            "model": self.model,
            "usage": billed,
            "stopReason": stop,
        } | fields
        return self.message("assistant", 0 if stop in ("error", "aborted") else output, **fields)

    def result(self, text, **fields):
        call_id, name, _ = self._calls.pop(0)
        fields = {
            "toolCallId": call_id,
            "toolName": name,
            "content": [{"type": "text", "text": text}],
            "isError": False,
        } | fields
        return self.message("toolResult", len(text) // 4, **fields)

    def tool(self, name, arguments, text, **fields):
        self.reply("", calls=[(name, arguments)])
        return self.result(text, **fields)

    def turn(self, results=1, tokens=1000):
        """A prompt, that many shell commands with output of that size, and an answer."""
        first = self.user()
        for _ in range(results):
            self.tool("bash", {"command": "make"}, prose(tokens, len(self.entries)))
        self.reply()
        return first

    def compaction(self, first_kept, summary_tokens=500, **fields):
        ids = [own for own, _ in self.context]
        before, self.context = self.prompt, self.context[ids.index(first_kept) :]
        self.context = [("summary", summary_tokens + SUMMARY_WRAPPER), *self.context]
        self.cached = self.head
        if prompts := [
            each["message"] for each in self.entries if "sections" in each.get("message", {})
        ]:
            fields["systemMessage"] = prompts[0]
        return self.add(
            "compaction",
            summary=prose(summary_tokens),
            firstKeptEntryId=first_kept,
            tokensBefore=before,
            **fields,
        )

    def edit(self, target, text=None):
        at = [own for own, _ in self.context].index(target)
        self.cached = min(self.cached, self.head + sum(tokens for _, tokens in self.context[:at]))
        self.context = [*self.context[:at], (target, len(text or "") // 4), *self.context[at + 1 :]]
        replacement = None if text is None else {"content": [{"type": "text", "text": text}]}
        return self.add("context_edit", targetId=target, replacement=replacement)

    def shrink(self, factor):
        """As an extension does that prunes the context without a trace in the file."""
        self.context = [(own, int(tokens * factor)) for own, tokens in self.context]
        self.cached = self.head

    def go_to(self, entry_id):
        self.leaf, (self.context, self.head) = entry_id, self._states[entry_id]
        self.cached = min(self.cached, self.prompt)

    def line_of(self, entry_id):
        return int(entry_id, 16) + 1

    def data(self):
        lines = (json.dumps(each, separators=(",", ":")) for each in [self.header, *self.entries])
        return "".join(line + "\n" for line in lines).encode()

    def write(self, path="session.jsonl"):
        with open(path, "wb") as file:
            file.write(self.data())
        return path
