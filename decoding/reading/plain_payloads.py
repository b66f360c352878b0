"""A shortcut through `payload.py` for the usual payload, in about a microsecond. The two must agree."""

import re
from collections.abc import Callable
from functools import cache

from ..core import results
from ..core.charsets import BOMS, decode, is_legacy, try_decode
from ..core.options import Options
from ..core.results import FLAG_NAMES, NO_FLAGS
from ..detection.structure import control_bytes, file_type
from ..detection.utf8 import is_surely_utf8
from ..text import sieve
from ..text.mojibake import assess
from .payload import judge_short_payload, percent_decode_payload

Reading = tuple[str, str, str | None]
"""The text, its encoding, and the names of its flags."""

_BOMS = tuple(BOMS.values())


def plain_reader(options: Options) -> Callable[[bytes], Reading | None]:
    """Return a function that reads a payload, or gives None if it needs the careful steps. It may raise Rejected."""
    given = options.encoding
    if given and given not in ("ascii", "utf-8") and not is_legacy(given):
        return lambda _: None
    controls = "\x00" if given else control_bytes(bytes(range(0x80))).decode() + "\x1b"
    escapes = "" if options.percent == "off" else "%\\" + "+" * (options.percent == "form")
    has_control, find = re.compile(f"[{controls}]").search, _pattern(controls + escapes).search

    def read(raw: bytes) -> Reading | None:
        if raw.startswith(_BOMS) or file_type(raw) or len(raw) > results.MAX_RECORD_BYTES:
            return None
        try:
            text = decode(raw, given) if given else raw.decode()
        except UnicodeDecodeError:
            found_page = None if given else judge_short_payload(raw, options.language)
            if not found_page or (legacy := try_decode(raw, found_page)) is None:
                return None
            text, encoding = legacy, found_page
        else:
            encoding = given or ("ascii" if text.isascii() else "utf-8")
        if encoding == "utf-8" and not given and not is_surely_utf8(raw, text):
            return None
        found = find(text)
        if not found or (_is_harmless_alone(found[0]) and not find(text, found.end())):
            return text, encoding, None
        if has_control(text):
            return None
        text, flags = (text, NO_FLAGS) if text.isascii() else assess(text, options.repair)
        if any(map(text.__contains__, escapes)):
            text, decoded = percent_decode_payload(text, encoding, options)
            flags |= decoded
        return text, encoding, FLAG_NAMES[flags]

    return read


@cache
def _pattern(characters: str) -> re.Pattern[str]:
    return sieve.pattern(sieve.damage_table(), characters)


@cache
def _is_harmless_alone(found: str) -> bool:
    """One line of Chinese in twenty has one uncommon character, and it takes two to make it suspect."""
    return len(found) == 1 and not found.isascii() and not sieve.is_suspect(found)
