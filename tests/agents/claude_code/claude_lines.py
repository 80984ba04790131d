"""Small made-up Claude Code transcripts."""

import json
from datetime import UTC, datetime, timedelta

MODEL = "claude-opus-4-7"  # $5 input, $25 output, $0.50 read and $6.25 write
START = datetime(2026, 12, 1, tzinfo=UTC)


class Lines:
    def __init__(self, session="s1", second=0, **common):
        self.lines, self.parent, self.second = [], None, second
        self.common = {"sessionId": session, "cwd": "/work/shop", "version": "2.1.358", **common}
        self.name = common.get("agentId", session)

    def add(self, kind, **fields):
        self.second += 1
        uuid, time = f"{self.name}-{len(self.lines)}", START + timedelta(seconds=self.second)
        links = {"parentUuid": self.parent, "uuid": uuid, "timestamp": time.isoformat()}
        self.lines.append({"type": kind, **links, **self.common, **fields})
        self.parent = uuid
        return self

    def user(self, content="Go on.", **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def reply(self, prompt=1000, output=10, call=None, key=None, stop="end_turn", **usage):
        block = {"type": "text", "text": "Done."}
        if call:
            block = {"type": "tool_use", "id": "call", "name": call[0], "input": call[1]}
        message = {
            "id": key or f"msg-{self.name}-{len(self.lines)}",
            "model": usage.pop("model", MODEL),
            "content": [block],
            "stop_reason": stop,
            "usage": {"input_tokens": prompt, "output_tokens": output, **usage},
        }
        return self.add("assistant", message=message)

    def result(self, content, **fields):
        block = {"type": "tool_result", "tool_use_id": "call", "content": content}
        return self.user([block], **fields)

    def compact(self, before):
        self.parent = None
        self.add("system", subtype="compact_boundary", compactMetadata={"preTokens": before})
        return self.user("So far, so good.", isCompactSummary=True)

    def total(self, prompt, output, model=MODEL):
        usage = {model: {"inputTokens": prompt, "outputTokens": output}}
        state = {"startTime": START.timestamp() * 1000, "modelUsage": usage}
        self.lines.append({"type": "cost-state", "sessionId": self.common["sessionId"], **state})
        return self

    @property
    def data(self):
        return "".join(json.dumps(each) + "\n" for each in self.lines).encode()

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.data)
        return path
