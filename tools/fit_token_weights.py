"""Fit the byte-class model against tiktoken and rewrite siftkit/tokens/weights.py.

    python -m tools.fit_token_weights SESSIONS... [--text FILES...]

Every other session is held out to report the error. The weights are then fitted on all.
"""

import argparse
from pathlib import Path

import numpy as np

from siftkit.errors import NotASession
from siftkit.history.reading import read_sessions
from siftkit.session.content import CountableText
from siftkit.session.find import find_sources
from siftkit.tokens import local

ENCODING = "o200k_base"
TARGET = Path(local.__file__).with_name("weights.py")
SHORTEST = 200
PIECE = 3000


def session_texts(paths: list[str]) -> list[list[str]]:
    sessions = []
    for source in find_sources(paths):
        with open(source.path, "rb") as stream:
            try:
                for session in read_sessions(stream, source.path):
                    contents = [CountableText(entry.content) for entry in session.entries]
                    found = [text for each in contents for text in each.texts + each.calls]
                    sessions.append([text for text in found if len(text) >= SHORTEST])
            except NotASession:
                continue
    return sessions


def pieces(path: str) -> list[str]:
    text = Path(path).read_text("utf-8")
    return [text[start : start + PIECE] for start in range(0, len(text), PIECE)][:10]


def counted(texts: list[str]) -> tuple[local.Floats, local.Floats]:
    return local.pair_counts(texts).astype(float), local.features(texts, ENCODING)[:, 0]


def fit(texts: list[str]) -> local.Floats:
    """Least relative error with no negative weight; a rare pair stays near half a token."""
    pairs, truth = counted(texts)
    scaled = pairs / truth[:, None]
    pull = 0.02
    gram = scaled.T @ scaled + pull * np.eye(local.PAIRS)
    target = scaled.sum(axis=0) + pull * 0.5
    weights = np.full(local.PAIRS, 0.25)
    for _ in range(3000):
        for pair in range(local.PAIRS):
            change = (target[pair] - gram[pair] @ weights) / gram[pair, pair]
            weights[pair] = max(0.005, weights[pair] + change)
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sessions", nargs="+")
    parser.add_argument("--text", nargs="*", default=[], help="UTF-8 files in other scripts")
    arguments = parser.parse_args()
    sessions = session_texts(arguments.sessions)
    extra = [piece for path in arguments.text for piece in pieces(path)]
    seen = [text for texts in sessions[::2] for text in texts] + extra
    unseen = [text for texts in sessions[1::2] for text in texts]
    pairs, truth = counted(unseen)
    error = np.median(abs(pairs @ fit(seen) / truth - 1))
    print(f"median error on {len(unseen)} held-out texts: {error:.1%}")
    table = fit(seen + unseen).reshape(len(local.CLASSES), -1)
    rows = [
        f"    ({', '.join(f'{weight:.3f}' for weight in row)}),  # after {name}\n"
        for name, row in zip(local.CLASSES, table, strict=True)
    ]
    TARGET.write_text(
        f'"""{ENCODING} tokens per pair of byte classes. Written by tools/fit_token_weights.py."""'
        f"\n\nPAIR_WEIGHTS = (\n{''.join(rows)})\n"
    )


if __name__ == "__main__":
    main()
