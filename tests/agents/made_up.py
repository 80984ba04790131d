"""A small agent whose format shares no key with Pi's, and a session of it."""

import json

from msgspec.json import Decoder

from siftkit.agents.agent import Setup
from siftkit.session import kinds
from siftkit.session.content import Content, Image, Replacement, Text, Thinking, ToolCall
from siftkit.session.entry import Cut, Entry, Header, ModelName
from siftkit.session.model import Session
from siftkit.session.peek import Peek
from siftkit.session.prompt import TOOL_PREFIX, UNSECTIONED
from siftkit.session.usage import Cost, Usage

START = 1_780_000_000
MODEL = ModelName("made-up", "model-1", api="made-up")
SECRET = "hunter2_password"


class MadeUpAgent:
    name = "made-up"
    title = "Made-up"
    peek = Peek()

    def recognises(self, start):
        return start.startswith(b'{"chat"')

    def setup(self, environ, amend=None):
        return Setup()

    def policy(self, setup):
        return {"policy": "none"}

    def read(self, transcript):
        records = transcript.records(Decoder(dict))
        _, first, _ = next(records)
        header = Header(self.name, first["chat"], START, first["in"], tools=frozenset({"Change"}))
        session = Session(transcript.label, header)
        for line, fields, _ in records:
            entry = Entry(kinds.METADATA, f"line-{line}", line, session.leaf, START + line)
            _describe(entry, fields)
            session.add(entry)
        yield session


def _describe(entry, fields):
    match fields:
        case {"rules": text}:
            prompt = {UNSECTIONED: text, f"{TOOL_PREFIX}View": '{"name":"View"}'}
            entry.kind, entry.decoded = kinds.SYSTEM, Content([Text(text)], prompt)
        case {"human": text}:
            entry.kind, entry.decoded = kinds.USER, Content([Text(text), Image("AAAA")])
        case {"run": name, "with": arguments, "tokens": [new, cached], "request": request}:
            call = ToolCall(request, name, arguments, commands=[arguments["file"]])
            if "was" in arguments:
                call.edits = [Replacement(arguments["was"], arguments["now"])]
            entry.kind, entry.decoded = kinds.REPLY, Content([Thinking("Next."), call])
            entry.model, entry.stop, entry.response_id = MODEL, "toolUse", request
            cost = Cost(0, 40 * 15e-6, cached * 0.3e-6, new * 3.75e-6)
            entry.usage = Usage(0, 40, cached, new, cost=cost)
        case {"gave": text, "by": tool, "to": request}:
            bare = "\n".join(line.partition("→")[2] for line in text.split("\n"))
            entry.kind, entry.decoded = kinds.RESULT, Content([Text(text)], unnumbered=bare)
            entry.tool, entry.call_id = tool, request
        case {"so far": text, "from": line}:
            entry.kind, entry.decoded = kinds.COMPACTION, Content([Text(text)])
            entry.cut = Cut(f"line-{line}")


def code_line(file, number):
    return f"total += price of {file} times {number} plus the usual fee"


def transcript(chat="first", files=12, compacts=False):
    """It views some files, edits the first, and calls a tool that does not exist."""
    lines = [{"chat": chat, "in": "/work/shop"}, {"rules": "Be brief."}, {"human": SECRET}]
    cached, new = 0, 3000

    def call(tool, arguments, result):
        nonlocal cached, new
        request = f"request-{len(lines)}"
        lines.append({"run": tool, "with": arguments, "tokens": [new, cached], "request": request})
        lines.append({"gave": result, "by": tool, "to": request})
        cached, new = cached + new, 50 + len(result) // 4

    for file in range(files):
        text = "\n".join(f"{number}→{code_line(file, number)}" for number in range(150))
        call("View", {"file": f"{file}.py"}, text)
    if compacts:
        lines.append({"so far": "Files were viewed.", "from": len(lines) - 1})
        cached, new = 0, 3100 + new
    call("Change", {"file": "0.py", "was": code_line(0, 7), "now": "pass"}, "Done.")
    call(SECRET, {"file": "0.py"}, "There is no such tool.")
    lines.append({"note": "no model sees this"})
    return "".join(json.dumps(line) + "\n" for line in lines).encode()
