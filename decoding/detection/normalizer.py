"""What charset-normalizer knows and the model does not: other code pages."""

from ..core.labels import codec_name

_SAMPLE_BYTES = 4000  # bounds the time, since it tries every codec
_PROPOSALS = 8  # pages: each must then be scored


def proposed_pages(words: bytes) -> list[str]:
    """Return its first few choices, for the model to judge."""
    import charset_normalizer  # loaded late: most files never need it

    matches = charset_normalizer.from_bytes(words[:_SAMPLE_BYTES], preemptive_behaviour=False, enable_fallback=False)
    return [codec_name(name) for match in matches for name in match.could_be_from_charset][:_PROPOSALS]
