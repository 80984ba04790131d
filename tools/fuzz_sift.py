"""Fuzz sift's core with atheris (`pip install atheris`).

    python tools/fuzz_sift.py -max_total_time=600 -max_len=8192 [CORPUS_FOLDER]

The options are libFuzzer's. An input is a text in UTF-8 whose first byte picks the target: the
whole pipeline, one compressor, the JSON scanner, the split into sections, or the folding of code.
Besides exceptions, it reports a result that breaks a promise or differs from a slow, literal way to
get it.
"""

import json
import sys

import atheris

with atheris.instrument_imports(include=["siftkit"]):
    from siftkit.sift.compressors import run_compressor
    from siftkit.sift.compressors.code_syntax import has_syntax_error
    from siftkit.sift.content import Hints, Kind
    from siftkit.sift.detection import detect
    from siftkit.sift.detection.sections import split_sections
    from siftkit.sift.jsondata.scanner import OPENING_BRACKET, ValueScanner
    from siftkit.sift.languages import language_of_path
    from siftkit.sift.pipeline import compress
    from siftkit.sift.reformat import reformat
    from siftkit.sift.stash import marker
    from siftkit.sift.strings import estimate_tokens, trim
    from siftkit.sift.tags import shield_tags

    KINDS = [kind for kind in Kind if kind is not Kind.MIXED]
    # These load on first use, which has to happen here for them to be instrumented.
    for kind in KINDS:
        run_compressor(kind, "", Hints())
        reformat("", kind)

SOURCE_PATHS = (None, None, None, "a.py", "a.ts", "a.js", "a.go", "a.rs", "a.java", "a.c", "a.cpp")


def check_pipeline(text: str, choice: int) -> None:
    result = compress(text, text[:40], SOURCE_PATHS[choice % len(SOURCE_PATHS)])
    assert result.tokens_saved == estimate_tokens(text) - estimate_tokens(result.text) >= 0
    assert result.changed == (result.text != text)
    if result.stash_key:
        assert result.text.endswith(marker(result.stash_key))
        assert result.stashed[result.stash_key] == text


def check_compressor(text: str, choice: int) -> None:
    has_stash_file, index = divmod(choice, len(KINDS))
    hints = Hints(text[:40], stash_file="/stash/key" if has_stash_file % 2 else None)
    run_compressor(KINDS[index], text, hints)
    reformat(text, KINDS[index])


def check_scanners(text: str, _: int) -> None:
    shielded = shield_tags(text)
    assert "FALLBACK" in shielded.prefix or shielded.restore(shielded.text) == text
    scanner = ValueScanner(text)
    for bracket in OPENING_BRACKET.finditer(text):
        assert scanner.end_of_value(bracket.start()) == end_by_json_module(text, bracket.start())


def end_by_json_module(text: str, start: int) -> int | None:
    def reject(constant: str) -> None:
        raise ValueError(constant)

    def depth(value: object) -> int:
        if isinstance(value, str):
            value.encode()  # Fails on an unpaired surrogate.
        return 1 + max(map(depth, value), default=0) if isinstance(value, list) else 0

    decoder = json.JSONDecoder(
        parse_int=str,
        parse_constant=reject,
        object_pairs_hook=lambda pairs: [part for pair in pairs for part in pair],
    )
    try:
        value, end = decoder.raw_decode(text, start)
        return end if depth(value) < 128 else None
    except (ValueError, RecursionError):
        return None


def check_sections(text: str, _: int) -> None:
    """A section must be what detecting it afresh after each piece would make it."""
    pieces = text.split("\n")
    for kind, section, first in split_sections(text):
        if kind is Kind.JSON and section.startswith(("[", "{")):
            continue
        assert detect(pieces[first]) is kind
        stop = first + section.count("\n") + 1
        for number in range(first + 1, min(stop + 1, len(pieces))):
            line = trim(pieces[number])
            grown = "\n".join(pieces[first : number + 1])
            joins = not line or (line[0] not in "[{" and detect(grown) is kind)
            assert joins == (number < stop)


def check_folding(text: str, choice: int) -> None:
    """Folded code that is spared a second parse must be able to pass one."""
    path = SOURCE_PATHS[choice % len(SOURCE_PATHS)] or "a.py"
    folded = run_compressor(Kind.CODE, text, Hints(source_path=path))
    if folded and not folded.final_check and (language := language_of_path(path)):
        assert not has_syntax_error(folded.text, language)


CHECKS = (check_pipeline, check_compressor, check_scanners, check_sections, check_folding)


def run_one(data: bytes) -> None:
    if data:
        choice, index = divmod(data[0], len(CHECKS))
        CHECKS[index](data[1:].decode(errors="replace"), choice)


if __name__ == "__main__":
    atheris.Setup(sys.argv, run_one)
    atheris.Fuzz()
