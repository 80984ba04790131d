"""sift's core: shield tags, reformat, compress, and check that the result is safe and smaller."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from siftkit.sift.compressors import run_compressor
from siftkit.sift.content import Abridgement, Hints, Kind
from siftkit.sift.detection import KindDetector, detect
from siftkit.sift.languages import language_of_path
from siftkit.sift.mixed import compress_mixed
from siftkit.sift.reformat import SUFFICIENT_RATIO, reformat
from siftkit.sift.secrets import lost_secrets
from siftkit.sift.stash import ASSUMED_ROOT, MARKER, marker, stash_key
from siftkit.sift.strings import estimate_tokens, size, well_formed
from siftkit.sift.tags import ShieldedText, shield_tags

MIN_INPUT_SIZE = 512


@dataclass(frozen=True)
class Result:
    """The core's answer. Without a `kind`, the text is the input."""

    text: str
    kind: Kind | None = None
    tokens_saved: int = 0
    stash_key: str | None = None
    stashed: Mapping[str, str] = field(default_factory=dict)

    @property
    def changed(self) -> bool:
        return self.kind is not None

    @property
    def lossy(self) -> bool:
        return self.stash_key is not None


def compress(
    text: str,
    query: str = "",
    source_path: str | None = None,
    stash_folder: str = ASSUMED_ROOT,
) -> Result:
    """Compress one text. Nothing is written: `Result.stashed` holds what sift would store."""
    text = well_formed(text)
    if size(text) < MIN_INPUT_SIZE or MARKER.search(text):
        return Result(text)

    tokens = estimate_tokens(text)
    shielded = shield_tags(text)
    detector = KindDetector(shielded.text)
    names_language = source_path is not None and language_of_path(source_path) is not None
    is_source_file = names_language and not shielded.spans
    # A source file is compressed as code, so what it looks like matters only to reformatting.
    if is_source_file:
        kind = next(filter(detector.is_kind, SUFFICIENT_RATIO), Kind.CODE)
    else:
        kind = detector.kind
    fallback = Result(text)
    reformatted = reformat(shielded.text, kind)
    if reformatted is not None and size(restored := shielded.restore(reformatted)) < size(text):
        fallback = Result(restored, kind, tokens - estimate_tokens(restored))
        # Quirk: measured with its placeholders, so shielded text counts as saved.
        if estimate_tokens(reformatted) / tokens <= SUFFICIENT_RATIO[kind]:
            return fallback

    key = stash_key(text)
    query = well_formed(query)
    if shielded.spans:
        hints = Hints(query)
        if reformatted is not None:
            detector = KindDetector(reformatted)
    else:
        hints = Hints(query, source_path, _stash_file(stash_folder, key))

    kind = Kind.CODE if is_source_file else detector.kind
    kind, abridgement = _abridge(detector, kind, hints, shielded)
    if abridgement is None:
        return fallback
    output = abridgement.text + marker(key)
    tokens_saved = tokens - estimate_tokens(output)
    if tokens_saved <= 0:
        return fallback

    if lost := lost_secrets(text, abridgement):
        # Long identifiers of letters only may go from source code.
        if not all(token.isalpha() for token in lost):
            return fallback
        input_kind = detect(text) if shielded.spans else kind
        if not names_language and input_kind is not Kind.CODE:
            return fallback
    if abridgement.final_check and not abridgement.final_check():
        return fallback
    return Result(output, kind, tokens_saved, key, {key: text, **dict(abridgement.side_entries)})


def _stash_file(folder: str, key: str) -> str | None:
    """The path that notices name. One with a line break would break the notice."""
    return None if "\n" in folder or "\r" in folder else f"{well_formed(folder)}/{key}"


def _abridge(
    detector: KindDetector, kind: Kind, hints: Hints, shielded: ShieldedText
) -> tuple[Kind, Abridgement | None]:
    if kind is Kind.TEXT and (mixed := compress_mixed(detector, hints)) is not None:
        # Quirk: tags are not restored on this route, so their placeholders reach the model.
        return Kind.MIXED, Abridgement(mixed)
    abridgement = run_compressor(kind, detector.text, hints)
    # Side entries of a shielded text would be stored with placeholders in them.
    if abridgement is None or not abridgement.text or (abridgement.side_entries and shielded.spans):
        return kind, None
    return kind, abridgement._replace(text=shielded.restore(abridgement.text))
