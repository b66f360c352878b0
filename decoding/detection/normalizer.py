"""What charset-normalizer knows and the model does not: other code pages, and other scripts."""

from ..labels import codec_name

_SAMPLE_BYTES = 4000
_PROPOSALS = 8


def proposed_pages(words: bytes) -> list[str]:
    """Return its first few choices, for the model to judge."""
    return list(_mess(words[:_SAMPLE_BYTES], None))[:_PROPOSALS]


def is_clean(data: bytes, encoding: str) -> bool:
    """Tell whether it finds one reading free of stray symbols, odd accents and mixed scripts."""
    return _mess(data, [encoding]).get(encoding, 1) <= 0


def _mess(data: bytes, encodings: list[str] | None) -> dict[str, float]:
    import charset_normalizer  # loaded late: most files never need it

    matches = charset_normalizer.from_bytes(
        data, cp_isolation=encodings, preemptive_behaviour=False, enable_fallback=False
    )
    return {
        codec_name(name): match.chaos - match.coherence / 10
        for match in matches
        for name in match.could_be_from_charset
    }
