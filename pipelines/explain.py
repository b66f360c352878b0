"""`utf8-beam explain`: how characters are encoded as bytes, and why some bytes are not UTF-8."""

import re
import unicodedata
from collections.abc import Iterator

from ..decoding.core.charsets import decode, decode_loosely, try_decode
from ..decoding.core.errors import SettingsError
from ..decoding.core.labels import codec_name
from ..decoding.detection.detect import detect
from ..decoding.detection.verdict import BINARY

_PLANES = {
    0: "Basic Multilingual Plane",
    1: "Supplementary Multilingual Plane",
    2: "Supplementary Ideographic Plane",
    3: "Tertiary Ideographic Plane",
    14: "Supplementary Special-purpose Plane",
    15: "private use",
    16: "private use",
}
_UNICODE_FORMS = ("utf-16-be", "utf-16-le", "utf-32-be", "utf-32-le")
_EAST_ASIAN = ("gbk", "big5", "shift_jis", "euc-jp", "euc-kr")
_CODE_PAGES = (
    *(f"cp{number}" for number in range(1250, 1259)),
    "cp874",
    "iso8859-2",
    "koi8-r",
    "cp866",
    "cp850",
    "mac-roman",
)

# The first pattern that matches at a bad byte names the rule.
_UTF8_RULES = {
    rb"[\x80-\xbf]": "a continuation byte (10xxxxxx) must follow a lead byte",
    rb"[\xc0\xc1][\x80-\xbf]?|\xe0[\x80-\x9f][\x80-\xbf]?|\xf0[\x80-\x8f][\x80-\xbf]{0,2}": (
        "overlong form: a code point must use the fewest bytes that can hold it"
    ),
    rb"\xed[\xa0-\xbf][\x80-\xbf]?": "surrogate: U+D800 to U+DFFF exist only as halves of UTF-16 pairs",
    rb"(?:\xf4[\x90-\xbf]|[\xf5-\xf7][\x80-\xbf]?)[\x80-\xbf]{0,2}": "too high: no code point lies above U+10FFFF",
    rb"[\xf8-\xff]": "the bytes F8 to FF never occur in UTF-8",
    rb".[\x80-\xbf]*": "truncated sequence: this lead byte needs more continuation bytes (10xxxxxx)",
}


def parse_hex(written: str) -> bytes:
    try:
        return bytes.fromhex(re.sub(r"0[xX]|\\x|[%,:\s-]", "", written))
    except ValueError:
        raise SettingsError("--hex takes pairs of hex digits, such as 'E4 B8 AD'") from None


def explain(data: bytes, encoding: str | None = None) -> Iterator[str]:
    """Yield lines about `data` as UTF-8, and in the encoding that it is more likely in."""
    verdict = detect(data, encoding and codec_name(encoding))
    is_other = verdict.encoding not in ("ascii", "utf-8", BINARY)
    if not is_other or not encoding:
        yield from _explain_utf8(data)
    if is_other and (encoding or try_decode(data, "utf-8") is None):
        chance = "" if verdict.is_given else f"; probability {verdict.confidence:.0%}"
        yield f"As {verdict.encoding} ({verdict.evidence}{chance}): {decode_loosely(data, verdict.encoding)}"
        try:
            text = decode(data, verdict.encoding)
        except UnicodeDecodeError as error:
            yield f"{_hex(data[error.start : error.end])}  invalid in {verdict.encoding}: {error.reason}"
            return
        for char in text:
            yield from _explain_character(char)


def _explain_utf8(data: bytes) -> Iterator[str]:
    while data:
        try:
            text, data = data.decode(), b""
        except UnicodeDecodeError as error:
            text, data = data[: error.start].decode(), data[error.start :]
        for char in text:
            yield from _explain_character(char)
        if data:
            bad, rule = _broken_rule(data)
            yield f"{_hex(bad)}  invalid UTF-8: {rule}"
            data = data[len(bad) :]


def _broken_rule(data: bytes) -> tuple[bytes, str]:
    """Return the bad bytes that `data` starts with, and the rule of UTF-8 that they break."""
    for form, rule in _UTF8_RULES.items():
        found = re.match(form, data)
        if found:
            return found[0], rule
    raise AssertionError("the last rule matches any bad byte")


def _explain_character(char: str) -> Iterator[str]:
    code, utf8 = ord(char), char.encode()
    name = unicodedata.name(char, "control character" if unicodedata.category(char) == "Cc" else "no name")
    yield f"{char}  U+{code:04X}  {name}"
    yield f"  {'plane':10} {code >> 16} ({_PLANES.get(code >> 16, 'unassigned')})"
    yield f"  {'utf-8':10} {_hex(utf8)}  ({' '.join(f'{byte:08b}' for byte in utf8)})"
    for form in _UNICODE_FORMS:
        yield f"  {form:10} {_hex(char.encode(form))}"
    if char.isascii():
        return
    is_wide = unicodedata.east_asian_width(char) != "N" and code > 0x2000
    labels = _EAST_ASIAN + _CODE_PAGES if is_wide else _CODE_PAGES
    for label in labels:
        encoded = char.encode(codec_name(label), "ignore")
        if encoded and try_decode(encoded, codec_name(label)) == char:
            yield f"  {'gb18030' if len(encoded) == 4 else label:10} {_hex(encoded)}"


def _hex(data: bytes) -> str:
    return data.hex(" ").upper()
