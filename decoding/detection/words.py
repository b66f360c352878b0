"""Picks out the words of a sample that say something about its encoding."""

from ..charsets import ASCII_BYTES

MAX_WORD_BYTES = 16_000
# Bytes that are never the second half of a double-byte character, so that words end there.
_WORD_BREAKS = bytes(0x20 if byte < 0x30 or 0x3A <= byte < 0x40 else byte for byte in range(256))


def high_bytes(data: bytes) -> bytes:
    return data.translate(None, ASCII_BYTES)


def telling_words(data: bytes) -> bytes:
    """Return the words that hold bytes outside ASCII, once each: repeats are no new evidence."""
    words = [word for word in dict.fromkeys(data.translate(_WORD_BREAKS).split()) if not word.isascii()]
    stride = 1 + sum(map(len, words)) // MAX_WORD_BYTES
    if stride == 1:
        return b" ".join(words)
    chosen, everything = b" ".join(words[::stride])[: 2 * MAX_WORD_BYTES], b" ".join(words)
    # A rare byte may be all that tells two code pages apart.
    for byte in sorted(set(high_bytes(everything).translate(None, chosen))):
        at = everything.index(byte)
        start = everything.rfind(b" ", 0, at) + 1
        chosen += b" " + everything[start : start + 200].partition(b" ")[0]
    return chosen
