"""Sessions with figures that are easy to work out, and running `check` on them."""

import json

from tests.build import Builder, usage
from tests.cli import run

RATES = {"input": 10.0, "output": 10.0, "cacheRead": 1.0, "cacheWrite": 10.0}


def billed(*requests, name="session.jsonl", model="test-model", rates=RATES, provider="test"):
    """For each pair of tokens read and written, a prompt and a reply: lines 3, 5, 7 and so on."""
    session = Builder(name, start=1_790_000_000 + sum(name.encode()) * 1000, model=model)
    session.provider = provider
    for read, write in requests:
        session.user()
        session.reply(usage=usage(0, 0, read, write, rates))
    return session.write(name)


def with_a_miss(name="session.jsonl"):
    """$0.10, $0.11 and $0.30. The last request misses 20,000 tokens, which loses $0.18."""
    return billed((0, 10_000), (10_000, 10_000), (0, 30_000), name=name)


def failures(*arguments):
    """File, line, value and limit of each failure, with the status checked."""
    result = run("check", "--format", "jsonl", *arguments)
    found = [json.loads(line) for line in result.out.splitlines()]
    assert result.status == (1 if found else 0), result.err
    return [(row["file"], row["line"], round(row["value"], 6), row["limit"]) for row in found]


def refusal(*arguments):
    result = run("check", *arguments)
    assert (result.status, result.out) == (2, "")
    return result.err.splitlines()[-1].removeprefix("error: ")
