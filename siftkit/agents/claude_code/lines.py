"""These are the fields of Claude Code's lines that the bill needs. All other text waits."""

import re
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.json import Decoder

from siftkit.agents.claude_code import rules
from siftkit.session.entry import ModelName
from siftkit.session.json_fields import listed, mapping, string
from siftkit.session.jsontext import Json
from siftkit.session.usage import Count, Usage, parse_usage

# Within a line, a quotation mark in text is escaped, so these match only keys.
_OWN_KEY = re.compile(
    rb'"(?:parentUuid|isSidechain|leafUuid)":|"type":\s*"(?:file-history-snapshot|queue-operation'
    rb'|api-request[\w-]{0,20}|permission-mode|last-prompt|ai-title|custom-title|cost-state)"'
    rb'|\A\{\s*"agentType":'  # the notes beside a subagent's file
)
_KEY_OF_ANOTHER_AGENT = re.compile(rb'"(?:parentId|payload)":|"type":\s*"session"')

_Scalar = str | int | float | bool | None


class BlockFields(Struct, gc=False):
    """Like the other structs of a line, this accepts any JSON, so a wrong field costs no line."""

    type: Any = None
    id: Any = None
    name: Any = None
    tool_use_id: Any = None
    is_error: Any = None
    content: Raw = Raw()

    @property
    def is_plain_text(self) -> bool:
        return bytes(memoryview(self.content)[:1]) == b'"'


class MessageFields(Struct, gc=False):
    id: Any = None
    model: Any = None
    stop_reason: Any = None
    usage: Raw = Raw()
    content: list[BlockFields | list[Any] | _Scalar] | dict[str, Any] | _Scalar = None


class Details(Struct, rename="camel", gc=False):
    """These fields are taken from an attachment, and from what a tool says of its result."""

    type: Any = None
    agent_id: Any = None


class LineFields(Struct, rename="camel", gc=False):
    type: Any = None
    subtype: Any = None
    uuid: Any = None
    parent_uuid: Any = None
    session_id: Any = None
    agent_id: Any = None
    is_sidechain: Any = None
    timestamp: Any = None
    request_session_id: Any = None
    message: MessageFields | list[Any] | _Scalar = None
    attachment: Details | list[Any] | _Scalar = None
    tool_use_result: Details | list[Any] | _Scalar = None


class _CacheWrites(Struct, gc=False):
    ephemeral_1h_input_tokens: Count = 0


class _Tokens(Struct, gc=False):
    input_tokens: Count
    output_tokens: Count
    cache_read_input_tokens: Count | None = 0
    cache_creation_input_tokens: Count | None = 0
    cache_creation: _CacheWrites | None = None
    speed: Any = None
    iterations: Any = None


LINE_DECODER = Decoder(LineFields)
_TOKENS_DECODER = Decoder(_Tokens)


def starts_like_claude_code(start: bytes) -> bool:
    """Say whether these bytes hold a key of Claude Code's before any key of another agent's."""
    own = _OWN_KEY.search(start)
    return own is not None and not _KEY_OF_ANOTHER_AGENT.search(start, 0, own.end())


def model_named(name: str) -> ModelName:
    """Name a model so that Anthropic's list price is found, whichever cloud served it."""
    if "claude-" not in name:
        return ModelName("unknown", name, api="anthropic-messages")
    is_usual = name.startswith("claude-") and "@" not in name and "[" not in name
    own = name if is_usual else rules.plain_model(name)
    return ModelName("anthropic", own, api="anthropic-messages")


class Billed(Struct, gc=False):
    """This holds one request's usage, and that of any other model which it asked for advice."""

    usage: Usage | None
    fault: str | None = None
    advice: tuple[tuple[str, Usage], ...] = ()


def decode_billed(text: Raw, model: str) -> Billed | None:
    """Decode a usage that is still JSON text. Give None if it needs `parse_billed`."""
    try:
        return _billed(_TOKENS_DECODER.decode(text), model)
    except (msgspec.DecodeError, RecursionError):
        return None


def parse_billed(counts: object, model: str) -> Billed:
    """Take what is sound from a usage, and say what was wrong with it."""
    try:
        return _billed(msgspec.convert(counts, _Tokens), model)
    except (msgspec.ValidationError, UnicodeError):
        return Billed(*_salvaged(counts) if isinstance(counts, dict) else parse_usage(None))


def _salvaged(counts: Json) -> tuple[Usage | None, str | None]:
    return parse_usage(
        {
            "input": counts.get("input_tokens"),
            "output": counts.get("output_tokens"),
            "cacheRead": counts.get("cache_read_input_tokens") or 0,
            "cacheWrite": counts.get("cache_creation_input_tokens") or 0,
            "cacheWrite1h": mapping(counts.get("cache_creation")).get("ephemeral_1h_input_tokens")
            or 0,
        }
    )


def _billed(tokens: _Tokens, model: str) -> Billed:
    read, write = tokens.cache_read_input_tokens or 0, tokens.cache_creation_input_tokens or 0
    long = (
        min(tokens.cache_creation.ephemeral_1h_input_tokens, write) if tokens.cache_creation else 0
    )
    usage = Usage(tokens.input_tokens, tokens.output_tokens, read, write, long)
    if tokens.speed == "fast":
        usage.price_factor = rules.fast_price_factor(model)
    if len(listed(tokens.iterations)) < 2:
        return Billed(usage)
    advice = []
    for iteration in map(mapping, tokens.iterations):
        own = _salvaged(iteration)[0]
        if own and iteration.get("type") == "advisor_message":
            advice.append((string(iteration.get("model")) or model, own))
        elif own and own.prompt < usage.prompt:  # the usage is a sum, and the last is the context
            usage.last_prompt, usage.last_output = own.prompt, own.output
    return Billed(usage, None, tuple(advice))
