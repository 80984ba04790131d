"""Seeded session trees with the awkward things that real ones have."""

import random

from tests.build import RATES, Builder, prose, source_code, usage

_DEARER = {"input": 6.0, "output": 22.5, "cacheRead": 0.6, "cacheWrite": 7.5}
_OTHER_MODEL = {"input": 1.0, "output": 8.0, "cacheRead": 0.1, "cacheWrite": 1.0}
_TIER_FLOOR = 20_000


class _Tiered(Builder):
    def reply(self, *arguments, **fields):
        dear = self.prompt > _TIER_FLOOR
        self.rates = _OTHER_MODEL if self.model == "other" else _DEARER if dear else RATES
        return super().reply(*arguments, **fields)


def session_tree(seed, turns=12):
    chance = random.Random(seed)
    session = _Tiered(f"generated-{seed}", start=1_790_000_000 + 40_000 * seed)
    if seed % 3:
        session.system(
            {"preamble": prose(40), "tools": prose(60), "docs": prose(300)}, ["read", "edit"]
        )
    ends, prompts, results, files = [], [], [], []
    for turn in range(turns):
        prompts.append(session.user(prose(chance.randint(5, 200), turn)))
        for _ in range(chance.randint(0, 4)):
            results.append(_tool(session, chance, files))
        session.reply(
            prose(chance.randint(5, 400), turn), stop=chance.choice(["stop"] * 8 + ["aborted"])
        )
        ends.append(session.leaf)
        in_context = {own for own, _ in session.context}
        _event(
            session,
            chance,
            ends,
            [each for each in prompts if each in in_context],
            [each for each in results if each in in_context],
        )
    session.turn()
    return session


def _tool(session, chance, files):
    roll = chance.random()
    if roll < 0.4:
        files.append(source_code(chance.randint(3, 20), len(session.entries)))
        return session.tool("read", {"path": f"module{len(files)}.py"}, files[-1])
    if roll < 0.55 and files:
        old = chance.choice(chance.choice(files).split("\n"))
        return session.tool(
            "edit", {"path": "a.py", "edits": [{"oldText": old, "newText": ""}]}, "Edited."
        )
    if roll < 0.75:
        log = "".join(
            f"2026-01-01 10:00:{n % 60:02} INFO worker took job {n}\n"
            for n in range(chance.randint(20, 300))
        )
        return session.tool("bash", {"command": "cat log"}, log + "ERROR the last job failed\n")
    return session.tool(
        "grep", {"pattern": "x"}, prose(chance.randint(10, 3000), len(session.entries))
    )


def _event(session, chance, ends, prompts, results):
    match chance.randrange(14):
        case 0:
            session.shrink(chance.uniform(0.4, 0.9))
        case 1:
            session.head += chance.randint(100, 3000)
        case 2:
            session.model, session.cached = (
                ("other" if session.model != "other" else "test-model"),
                0,
            )
        case 3:
            session.go_to(chance.choice(ends))
        case 4:
            billed = {"usage": usage(3000, 400)} if chance.random() < 0.5 else {}
            session.compaction(prompts[-1], 400, **billed)
        case 5 if results:
            session.edit(chance.choice(results), "[removed]")
        case 6:
            session.now, session.cached = session.now + 4000, 0
        case 7:
            session.cached = chance.randint(0, session.cached)
