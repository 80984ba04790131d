"""Names from a transcript, made fit for the cache, baselines and pages that are shared.

A malformed call can have a whole command as its tool's name, and a model's id can be a path or
hold an account number. Each function here leaves its own result as it is.
"""

import re
import unicodedata
import zlib
from functools import lru_cache

PI = "pi"  # the agent that the extensions, and so most policies, are made for
UNKNOWN = "unknown"
NOT_A_NAME = "not-a-name"

_LONGEST = 128  # what MCP allows a tool
_NAME = r"@?\w[\w.:-]*|@?\w[\w-]*/\w[\w-]*"
_MODEL = r"[@~]?\w[\w.:@/+\[\]-]*|\w[\w.:+-]*(?: [\w(][\w.:+()-]*){1,4}"
_PATH_START = r"[/\\.]|~\w*[/\\](?=.*[/\\])|~[/\\]|[A-Za-z]:[/\\]|[\w+]+://|arn:|[$%]"
_WEIGHTS_FILE = r"(?i)\.(?:gguf|ggml|bin|safetensors|onnx|pth?|llamafile)$"
# The public ids that have more parts than `maker/model`.
_PUBLIC_ROUTE = (
    r"(?:(?:workers-ai/)?@(?:cf|hf)|openrouter|hf\.co|huggingface(?:\.co)?|groq|nvidia\w*"
    r"|together\w*|deepinfra)/[^/]+/[^/]+|(?:\w+/)?accounts/fireworks/(?:models|routers)/[^/]+"
)
_ACCOUNT_NUMBER = r"(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|\d{9,}"


def name_of(value: object) -> str:
    """Return the name of a tool, a section or a provider, or one label for all that is no name."""
    return _name(value[: _LONGEST + 1]) if type(value) is str and value else UNKNOWN


def part_name(value: object) -> str:
    """Do as `name_of`, but keep two parts of a prompt apart, so that both are counted."""
    name = name_of(value)
    if name != NOT_A_NAME:
        return name
    return f"{name}-{zlib.crc32(str(value).encode(errors='replace')) & 0xFFFF:04x}"


def model_name(raw: object) -> str:
    """Return a model's id without folders, and without the account or project that owns it.

    Users choose these names, and those of providers, so a few words are a name too.
    """
    return _model(raw[:4096]) if type(raw) is str and raw else UNKNOWN


@lru_cache(maxsize=1024)
def _name(text: str) -> str:
    return text if _fits(_NAME, text) else NOT_A_NAME


@lru_cache(maxsize=4096)
def _model(text: str) -> str:
    text = re.split(r"[?#]", text)[0]
    is_path = re.match(_PATH_START, text) or re.search(_WEIGHTS_FILE, text)
    has_folders = " " not in text and ("\\" in text or text.count("/") > 1)
    if is_path or (has_folders and not re.fullmatch(_PUBLIC_ROUTE, text)):
        text = re.sub(r"[/\\](?:(?:versions|snapshots)[/\\]\w+[/\\]?)?$", "", text)
        text = re.split(r"[/\\]", text)[-1]
    # A fine-tuned model is named for its base, and then for its owner.
    text = re.sub(r"(\bft:[^:]+):.*", r"\1", re.sub(r"([.:]ft)-.*", r"\1", text))
    text = re.sub(_ACCOUNT_NUMBER, "x", text)
    return text if _fits(_MODEL, text) else NOT_A_NAME


def _fits(pattern: str, text: str) -> bool:
    if len(text) > _LONGEST or any(map(_is_random, re.findall(r"[A-Za-z\d]{20,}", text))):
        return False
    if not text.isascii():  # `\w` leaves out the vowel signs and accents that many scripts need
        text = "".join("a" if unicodedata.category(each)[0] == "M" else each for each in text)
    return re.fullmatch(pattern, text) is not None


def _is_random(run: str) -> bool:
    """Say whether a long run of letters and digits is more like a key than like words."""
    return len(re.findall(r"\d+", run)) > 2 or re.search(r"[a-z]{3}", run) is None
