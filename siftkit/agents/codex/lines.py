"""These are the fields of Codex's lines that the bill needs. All other text waits in the line."""

import re
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.json import Decoder

from siftkit.session.json_fields import mapping
from siftkit.session.jsontext import Json
from siftkit.session.usage import Count, Usage, parse_usage

AGENT = "codex"
THREAD_START = "session_meta"

_LINE_TYPE = re.compile(
    rb'"type":\s*"(?:session_meta|response_item|event_msg|turn_context|token_usage_record'
    rb'|compacted|world_state)"'
)
# Within a line, a quotation mark in text is escaped, so these match only keys.
_KEY_OF_ANOTHER_AGENT = re.compile(rb'"(?:parentId|parentUuid)":|"type":\s*"session"')


class PayloadFields(Struct, gc=False):
    """Like the other structs here, this accepts any JSON, so one wrong field costs no line."""

    type: Any = None
    role: Any = None
    name: Any = None
    namespace: Any = None
    call_id: Any = None
    turn_id: Any = None
    model: Any = None
    effort: Any = None
    response_id: Any = None
    usage: Raw = Raw()
    info: Raw = Raw()


class LineFields(Struct, gc=False):
    type: Any = None
    timestamp: Any = None
    ordinal: Any = None
    payload: PayloadFields | list[Any] | str | int | float | bool | None = None


class Tokens(Struct, frozen=True, gc=False):
    """These are a request's counts. The input includes the tokens read from or put in the cache."""

    input_tokens: Count
    output_tokens: Count
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0

    def usage(self) -> Usage:
        read = min(self.cached_input_tokens, self.input_tokens)
        write = min(self.cache_write_input_tokens, self.input_tokens - read)
        return Usage(self.input_tokens - read - write, self.output_tokens, read, write)


class TokenCount(Struct, gc=False):
    """A `token_count` event repeats the last request's usage, and the thread's running total."""

    last_token_usage: Tokens
    total_token_usage: Tokens | None = None
    last_usage_includes_reasoning: Any = None


LINE_DECODER = Decoder(LineFields)
TOKENS_DECODER = Decoder(Tokens)
COUNT_DECODER: Decoder[TokenCount | None] = Decoder(TokenCount | None)


def starts_like_codex(start: bytes) -> bool:
    """Say whether these bytes hold a line of Codex's before any line of another agent's."""
    own = _LINE_TYPE.search(start)
    if own is None:  # with sorted keys, the type of a long first line comes later still
        return re.match(rb'[^"]{0,20}"(?:ordinal":\s*\d+,\s*")?payload":\s*\{', start) is not None
    is_other = _KEY_OF_ANOTHER_AGENT.search(start, 0, own.end())
    return not is_other and b'"payload"' in start


def salvaged(counts: object) -> tuple[Tokens, str | None]:
    """Take what is sound from counts that did not decode, and say what was wrong with them."""
    try:
        return msgspec.convert(counts, Tokens), None
    except (msgspec.ValidationError, UnicodeError):
        own = mapping(counts)
    usage, fault = parse_usage(
        {
            "input": own.get("input_tokens"),
            "output": own.get("output_tokens"),
            "cacheRead": own.get("cached_input_tokens") or 0,
            "cacheWrite": own.get("cache_write_input_tokens") or 0,
        }
    )
    assert usage is not None
    return Tokens(usage.input, usage.output, usage.cache_read, usage.cache_write), fault


def payload_of(record: Json) -> Json:
    return mapping(record.get("payload"))
