"""What a scenario alters in a session, compactions aside."""

from msgspec import Struct

from siftkit.ledger.trace import Bulk, Edit

FROM_THE_START = -1


class Retrieval(Struct, frozen=True):
    """One more request before a reply: the call that it writes, and the result of that."""

    result: int
    call_tokens: int
    bulk: Bulk
    is_rerun: bool = False


class Changes(Struct, frozen=True):
    """Every key is the position of a step."""

    bulks: dict[int, Bulk] = {}
    head: dict[int, float] = {}  # tokens added to the system prompt, from this step on
    prompt_chars: dict[int, int] = {}  # characters added to a stored system message
    edits: dict[int, tuple[Edit, ...]] = {}  # made just before this step
    retrievals: dict[int, tuple[Retrieval, ...]] = {}
    harmless: frozenset[int] = frozenset()  # steps that no longer break the cache

    def __add__(self, later: "Changes") -> "Changes":
        return Changes(
            self.bulks | later.bulks,
            {
                key: self.head.get(key, 0.0) + later.head.get(key, 0.0)
                for key in self.head | later.head
            },
            {
                key: self.prompt_chars.get(key, 0) + later.prompt_chars.get(key, 0)
                for key in self.prompt_chars | later.prompt_chars
            },
            {
                key: self.edits.get(key, ()) + later.edits.get(key, ())
                for key in self.edits | later.edits
            },
            self.retrievals | later.retrievals,
            self.harmless | later.harmless,
        )

    def __bool__(self) -> bool:
        altered = self.bulks or self.prompt_chars or self.edits or self.retrievals
        return bool(altered or any(self.head.values()))
