import json

from toon import encode


def compress(result):
    try:
        value = json.loads(result.text)
    except ValueError:
        return None
    return encode(value) if isinstance(value, dict | list) else None
