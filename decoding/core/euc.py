"""EUC-TW and eucJP-ms, and ISO-2022-CN, which writes the codes of EUC-TW and GB 2312 in seven bits.

In EUC a character outside ASCII is two bytes from 0xA1 on, after a prefix if it is from a further plane: in EUC-TW,
`C4 A1` is `一` and `8E A2 A1 A1` is `乂`. ISO-2022-CN clears the top bits, and names the plane in an escape sequence.
"""

import re

from .code_tables import encode_each, texts_by_code

_CODES = {
    "euc_tw": re.compile(rb"(?:\x8e[\xa1-\xb0])?[\xa1-\xfe]{2}|.", re.DOTALL),
    "eucjp_ms": re.compile(rb"(?:\x8e|\x8f?[\xa1-\xfe])[\xa1-\xfe]|.", re.DOTALL),
}
EUC_PAGES = tuple(_CODES)
_CUT_CODE = re.compile(rb"[\x8e\x8f\xa1-\xfe]|[\x8e\x8f][\xa1-\xfe]{1,2}")

_ISO_2022_CN_PART = re.compile(
    rb"\x1b\$(?P<designation>\)[AG]|\*H|\+[I-M])|\x1b(?P<single>[NO][!-~]{2})|(?P<shift>[\x0e\x0f])"
    rb"|(?P<bad>\x1b[$NO]|[\x80-\xff])|(?P<graphic>[!-~]+)|.",
    re.DOTALL,
)
_WITH_TOP_BIT = bytes(byte | 0x80 for byte in range(0x100))


def decode_euc(page: str, data: bytes, errors: str = "strict") -> str:
    codes, texts = _CODES[page].findall(data), texts_by_code(page)
    if errors in ("replace", "ignore"):
        bad = "\ufffd" if errors == "replace" else ""
        return "".join([texts.get(code, bad) for code in codes])
    try:
        return "".join(map(texts.__getitem__, codes))
    except KeyError as error:
        code = error.args[0]
    start = sum(map(len, codes[: codes.index(code)]))
    is_cut = len(code) == 1 and _CUT_CODE.fullmatch(data, start)
    reason = "incomplete multibyte sequence" if is_cut else "unassigned code"
    raise UnicodeDecodeError(page, data, start, start + len(code), reason)


def encode_euc(page: str, text: str, errors: str = "strict") -> bytes:
    return text.encode() if text.isascii() else b"".join(encode_each(page, text, errors))


def decode_iso_2022_cn(data: bytes, errors: str = "strict") -> str:
    """Decode RFC 1922's ISO-2022-CN, and the further CNS planes of ISO-2022-CN-EXT."""
    texts, is_shifted = [], False
    sets: dict[bytes, bytes] = {}  # by the `)`, `*` or `+` of a designation, the letter that names its set
    for part in _ISO_2022_CN_PART.finditer(data):
        kind, text = part.lastgroup, part[0].decode("latin-1")
        try:
            if kind == "designation":
                sets[part[kind][:1]] = part[kind][1:]
            elif kind == "shift":
                is_shifted = text == "\x0e"
            elif kind == "single":
                texts.append(_in_set(sets[b"*" if text[1] == "N" else b"+"], part[kind][1:]))
            elif kind == "graphic" and is_shifted:
                texts.append(_in_set(sets[b")"], part[0]))
            elif kind == "bad":
                raise KeyError(text)
            else:
                texts.append(text)
                is_shifted &= text != "\n"
        except (KeyError, UnicodeDecodeError):
            if errors not in ("replace", "ignore"):
                raise UnicodeDecodeError("iso2022_cn", data, *part.span(), "no character of a named set") from None
            texts.append("\ufffd" if errors == "replace" else "")
    return "".join(texts)


def _in_set(letter: bytes, pairs: bytes) -> str:
    """`A` names GB 2312, and `G` to `M` the first seven planes of CNS 11643."""
    in_euc = pairs.translate(_WITH_TOP_BIT)
    if letter == b"A":
        in_euc.decode("gb2312")  # refuses what only the wider page has
        return in_euc.decode("gb18030")
    if letter != b"G":
        in_euc = bytes([0x8E, 0xA1 + ord(letter) - ord("G")]) + in_euc
    return decode_euc("euc_tw", in_euc)
