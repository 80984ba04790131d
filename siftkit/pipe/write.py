"""Writing a scenario out as the session that Pi would have recorded."""

from collections.abc import Iterator

import msgspec

from siftkit.agents.pi.prompt import replayed
from siftkit.agents.pi.records import FORMAT_VERSION, STAGED_KEY, fresh_id, message_of
from siftkit.agents.pi.writer import pi_header, pi_record
from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.cost import Compaction, Replay
from siftkit.engine.ledger.trace import Step
from siftkit.pipe.read import ADDED, as_replaced
from siftkit.pipe.records import sealed, stored
from siftkit.pipe.staging import Staging
from siftkit.session.json_fields import mapping
from siftkit.session.jsontext import Json
from siftkit.session.model import Session
from siftkit.session.usage import Cost, Usage, total_usage
from siftkit.stages.stage import Notes, ReplayableStage

LEAF_TYPE = "siftkit-leaf"
_SUMMARY_FILLER = "This text stands in for a summary: siftkit calls no model. "
_CHARS_PER_TOKEN = 4
_FIRST_ADDED_ID = 0x800000


def staged_entries(
    session: Session,
    run: Replay,
    staging: Staging,
    notes: dict[str, Notes],
    editor: ReplayableStage | None,
    own: dict[int, list[Json]],
) -> Iterator[Json]:
    """`editor` is the stage that made the run's edits, if they are to be written. `own` has the
    entries that this step's stage stored, by the position that they follow."""
    header, steps = stored(run.ledger.trace, notes, staging)
    yield pi_header(session.header) | {"version": FORMAT_VERSION, STAGED_KEY: sealed(header, steps)}
    yield from _Writer(session, run, editor).entries(steps, staging.stages[-1], own)


class _Writer:
    def __init__(self, session: Session, run: Replay, editor: ReplayableStage | None) -> None:
        self.session, self.run, self.editor = session, run, editor
        self.ledger = ledger = run.ledger
        self.ids = set(session.positions)
        self.system: list[Json] = []  # the active branch's system messages so far
        priced, every = run.priced, slice(None)
        plain, output, read, write = buckets = (
            priced.plain,
            ledger.output,
            priced.read,
            priced.write,
        )
        costs = (
            ledger.price(every, plain, 0, 0, 0, priced.prompt),
            ledger.price(every, 0, output, 0, 0, priced.prompt),
            ledger.price(every, 0, 0, read, 0, priced.prompt),
            ledger.price(every, 0, 0, 0, write, priced.prompt),
        )
        self.tokens = [[int(count) for count in bucket] for bucket in buckets]
        self.costs: list[list[float]] = [column.tolist() for column in (*costs, priced.cost)]

    def entries(
        self, records: list[Json], stage: str, own: dict[int, list[Json]]
    ) -> Iterator[Json]:
        session, ledger = self.session, self.ledger
        compactions = {each.after: each for each in self.run.compactions}
        tips: list[str] = []  # the id that each step's children hang from
        for position, (entry, step) in enumerate(
            zip(map(pi_record, session.entries), ledger.steps, strict=True)
        ):
            parent = tips[step.parent] if step.parent >= 0 else None
            if self.editor:
                for edit in self.run.edits.get(position, ()):
                    fields: Json = {
                        "targetId": session.entries[edit.target].id,
                        "replacement": {
                            "content": [{"type": "text", "text": self.editor.placeholder}]
                        },
                    }
                    added = self._added("context_edit", self.editor.label, parent, entry, fields)
                    yield added
                    parent = added["id"]
            entry["parentId"], entry[STAGED_KEY] = parent, records[position]
            tips.append(entry["id"])
            compaction = compactions.get(position)
            if step.kind == kinds.COMPACTION:
                recorded = compaction if compaction and compaction.recorded else None
                entry = self._recorded_compaction(entry, step, recorded)
            elif step.usage and not step.outside_pi_total:
                self._set_usage(
                    message_of(entry) or entry, step, self._usage(position, step, step.usage)
                )
            elif step.kind == kinds.SYSTEM and ledger.tree.is_active(position):
                self.system.append(message_of(entry))
            yield entry
            written: Json = {}
            for fields in own.get(position, ()):
                if fields["type"] == "compaction":
                    written = fields
                else:
                    yield (added := self._added(fields["type"], stage, tips[-1], entry, fields))
                    tips[position] = added["id"]
            if compaction and not compaction.recorded:
                links = {"parentId": tips[position]}
                yield (added := self._compaction(compaction, entry) | links | written)
                tips[position] = added["id"]
        if session.leaf != len(tips) - 1:  # an export's leaf; to Pi the leaf is the last entry
            fields = {"customType": LEAF_TYPE}
            yield self._added(
                "custom", "leaf", tips[session.leaf], pi_record(session.entries[-1]), fields
            )

    def _added(self, kind: str, stage: str, parent: str | None, beside: Json, fields: Json) -> Json:
        self.ids.add(own_id := fresh_id(_FIRST_ADDED_ID + len(self.ids), self.ids))
        links = {"id": own_id, "parentId": parent, "timestamp": beside.get("timestamp")}
        return {"type": kind, **links, **fields, STAGED_KEY: {ADDED: stage}}

    def _usage(self, position: int, step: Step, recorded: Usage) -> Usage:
        request = self.ledger.request_at.get(position)
        if request is None:
            return self._repriced(step.model, recorded)
        plain, output, read, write = (bucket[request] for bucket in self.tokens)
        priced = recorded.request
        same = (plain, read, write) == (priced.input, priced.cache_read, priced.cache_write)
        if same and self.ledger.keeps_terms[request]:
            return self._repriced(step.model, recorded)
        long = round(write * float(self.ledger.long_share[request]))
        usage = Usage(
            plain, output, read, write, long, cost=Cost(*(column[request] for column in self.costs))
        )
        if priced is not recorded:  # the rest of what was billed stays as it was
            whole, part = (self._repriced(step.model, each) for each in (recorded, priced))
            usage = total_usage([usage, whole], less=[part])
        usage.total_tokens = (
            recorded.total_tokens and recorded.total_tokens + usage.prompt - recorded.prompt
        )
        return usage

    def _repriced(self, model: str, usage: Usage) -> Usage:
        prices = self.ledger.prices
        if not prices.given(model):
            return usage
        parts = (
            Usage(usage.input, 0, 0, 0),
            Usage(0, usage.output, 0, 0),
            Usage(0, 0, usage.cache_read, 0),
            Usage(0, 0, 0, usage.cache_write, usage.cache_write_1h),
            usage,
        )
        return msgspec.structs.replace(
            usage, cost=Cost(*(prices.charge(model, part)[0] for part in parts))
        )

    def _set_usage(self, holder: Json, step: Step, usage: Usage) -> None:
        """Unknown fields stay. What was recorded at $0 would have been again."""
        in_pi_terms = msgspec.structs.replace(usage, last_prompt=0, last_output=0, repeated_input=0)
        fields = msgspec.to_builtins(in_pi_terms)
        free = (
            step.usage and not step.usage.cost.billed and not self.ledger.prices.given(step.model)
        )
        cost = msgspec.to_builtins(Cost() if free else usage.cost)
        cost["total"] = 0.0 if free else usage.cost.billed
        old = mapping(holder.get("usage"))
        if "cacheWrite1h" in old:
            fields["cacheWrite1h"] = usage.cache_write_1h
        holder["usage"] = old | fields | {"cost": mapping(old.get("cost")) | cost}

    def _summary_usage(self, compaction: Compaction, recorded: Usage) -> Usage:
        """The recorded usage of a summary request, or none, moved to the scenario's figures."""
        change = compaction.input_tokens - recorded.prompt
        usage = msgspec.structs.replace(
            recorded, input=recorded.input + change, output=compaction.output_tokens
        )
        usage.total_tokens = usage.tokens
        cost = usage.cost = msgspec.structs.replace(recorded.cost, total=compaction.cost)
        if (
            not recorded.tokens
            and (request := self.ledger.request_at.get(compaction.billed_to)) is not None
        ):
            cost.output = float(self.ledger.price(request, 0, usage.output, 0, 0, usage.prompt))
        cost.input = max(compaction.cost - cost.output - cost.cache_read - cost.cache_write, 0.0)
        return usage

    def _recorded_compaction(self, entry: Json, step: Step, compaction: Compaction | None) -> Json:
        if step.first_kept >= 0:
            entry["firstKeptEntryId"] = self.session.entries[step.first_kept].id
        if step.usage:
            usage = self._repriced(step.model, step.usage)
            if compaction and not compaction.estimated and compaction.input_tokens != usage.prompt:
                usage = self._summary_usage(compaction, usage)
            self._set_usage(entry, step, usage)
        return entry if compaction else as_replaced(entry)

    def _compaction(self, compaction: Compaction, after: Json) -> Json:
        length = _CHARS_PER_TOKEN * compaction.output_tokens
        fields: Json = {
            "summary": (_SUMMARY_FILLER * (length // len(_SUMMARY_FILLER) + 1))[:length],
            "firstKeptEntryId": self.session.entries[compaction.first_kept].id,
            "tokensBefore": compaction.tokens_before,
            "fromHook": compaction.from_hook,
        }
        usage = self._summary_usage(compaction, Usage(0, 0, 0, 0))
        self._set_usage(fields, self.ledger.steps[compaction.billed_to], usage)
        if self.system:
            fields["systemMessage"] = replayed(self.system) | {
                "timestamp": round(1000 * self.ledger.steps[compaction.after].time)
            }
        return self._added("compaction", "compact", after["id"], after, fields)
