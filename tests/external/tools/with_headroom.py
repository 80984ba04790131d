import json

from headroom import compress as compress_messages


def compress(result):
    function = {"name": result.tool, "arguments": json.dumps(result.arguments)}
    call = {"id": "call_1", "type": "function", "function": function}
    messages = [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": result.text},
    ]
    done = compress_messages(messages, kompress_model="disabled", protect_recent=0)
    if not done.tokens_before:
        raise RuntimeError("headroom failed, and returned its input")
    return done.messages[-1]["content"]
