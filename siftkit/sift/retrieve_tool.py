"""A stand-in for what sift adds to every request. The wording is ours; the sizes are sift's."""

from siftkit.session.jsontext import Json
from siftkit.sift.settings import RETRIEVE_TOOL

DECLARATION: Json = {
    "name": RETRIEVE_TOOL,
    "description": (
        "Fetch the full original of a tool result that was shortened before you saw it. A"
        " shortened result ends in a marker that holds a key; pass that key here when you need"
        " lines that were left out, for example to quote them in an edit. Originals are kept for"
        " half an hour. After that, run the tool that made the result again. (Stand-in text"
        " worded by siftkit.)"
    ),
    "parameters": {
        "type": "object",
        "required": ["stashKey"],
        "properties": {
            "stashKey": {
                "type": "string",
                "description": (
                    "The key from the marker at the end of the shortened result: 24 hexadecimal"
                    " digits, given bare or as the complete marker"
                ),
            }
        },
    },
}

# By the section that they are added to. A custom prompt has neither section.
PROMPT_LINES = {
    "tools": f"\n- {RETRIEVE_TOOL}: Bring back the whole original of a shortened tool result.",
    "rules": (
        "\n- A tool result that ends in a stash marker was shortened, and some of its lines may not"
        " be in view."
        "\n- Retrieve the original only when the task needs what is missing here"
        "\n- When a retrieval fails because the key has expired, run the original tool again to get"
        " all of the text back."
    ),
}
