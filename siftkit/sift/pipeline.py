"""sift's core: mask tags, reformat, compress, and check that the result is safe and smaller."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from siftkit.sift.compressors import run_compressor
from siftkit.sift.content import Candidate, Hints, Kind
from siftkit.sift.detection import Survey, detect
from siftkit.sift.languages import language_of_path
from siftkit.sift.mixed import compress_mixed
from siftkit.sift.reformat import SUFFICIENT_RATIO, reformat
from siftkit.sift.secrets import lost_secrets
from siftkit.sift.stash import ASSUMED_ROOT, MARKER, marker, stash_key
from siftkit.sift.strings import estimate_tokens, size, well_formed
from siftkit.sift.tags import Masking, mask_tags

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
    masking = mask_tags(text)
    survey = Survey(masking.text)
    names_language = source_path is not None and language_of_path(source_path) is not None
    is_source_file = names_language and not masking.spans
    # A source file is compressed as code, so what it looks like matters only to reformatting.
    kind = (
        next(filter(survey.is_kind, SUFFICIENT_RATIO), Kind.CODE) if is_source_file else survey.kind
    )
    fallback = Result(text)
    reformatted = reformat(masking.text, kind)
    if reformatted is not None and size(restored := masking.restore(reformatted)) < size(text):
        fallback = Result(restored, kind, tokens - estimate_tokens(restored))
        # Quirk: measured with its placeholders, so masked text counts as saved.
        if estimate_tokens(reformatted) / tokens <= SUFFICIENT_RATIO[kind]:
            return fallback

    key = stash_key(text)
    query = well_formed(query)
    if masking.spans:
        hints = Hints(query)
        if reformatted is not None:
            survey = Survey(reformatted)
    else:
        hints = Hints(query, source_path, _stash_file(stash_folder, key))

    kind = Kind.CODE if is_source_file else survey.kind
    kind, candidate = _make_candidate(survey, kind, hints, masking)
    if candidate is None:
        return fallback
    output = candidate.text + marker(key)
    tokens_saved = tokens - estimate_tokens(output)
    if tokens_saved <= 0:
        return fallback

    if lost := lost_secrets(text, candidate):
        # Long identifiers of letters only may go from source code.
        if not all(token.isalpha() for token in lost):
            return fallback
        input_kind = detect(text) if masking.spans else kind
        if not names_language and input_kind is not Kind.CODE:
            return fallback
    if candidate.final_check and not candidate.final_check():
        return fallback
    return Result(output, kind, tokens_saved, key, {key: text, **dict(candidate.side_entries)})


def _stash_file(folder: str, key: str) -> str | None:
    """The path that notices name. One with a line break would break the notice."""
    return None if "\n" in folder or "\r" in folder else f"{well_formed(folder)}/{key}"


def _make_candidate(
    survey: Survey, kind: Kind, hints: Hints, masking: Masking
) -> tuple[Kind, Candidate | None]:
    if kind is Kind.TEXT and (mixed := compress_mixed(survey, hints)) is not None:
        # Quirk: tags are not restored on this route, so their placeholders reach the model.
        return Kind.MIXED, Candidate(mixed)
    candidate = run_compressor(kind, survey.text, hints)
    # Side entries of a masked text would be stored with placeholders in them.
    if candidate is None or not candidate.text or (candidate.side_entries and masking.spans):
        return kind, None
    return kind, candidate._replace(text=masking.restore(candidate.text))
