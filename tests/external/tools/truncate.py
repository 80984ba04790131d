"""Keeps 4,000 characters at each end of a long result. It is also a command."""

import sys


def truncated(text):
    return f"{text[:4000]}\n[...]\n{text[-4000:]}" if len(text) > 8000 else text


def compress(result):
    return truncated(result.text)


if __name__ == "__main__":
    sys.stdout.buffer.write(truncated(sys.stdin.buffer.read().decode()).encode())
