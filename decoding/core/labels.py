"""The names people give encodings, resolved to the codec that reads them."""

import codecs
import re
from functools import lru_cache

import webencodings

from .errors import SettingsError

# Files labelled with the key are, in practice, written in the larger value.
_WIDER = {
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
    "big5hkscs": "cp950",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "iso8859-11": "cp874",
    "tis-620": "cp874",
    "iso2022_jp_1": "iso2022_jp",
    "iso2022_jp_ext": "iso2022_jp",
    "utf-8-sig": "utf-8",
}

# Windows code pages that Python does not know as cp<number>.
_CODE_PAGES = {
    1200: "utf-16-le",
    1201: "utf-16-be",
    10000: "mac-roman",
    10006: "mac-greek",
    10007: "mac-cyrillic",
    10029: "mac-latin2",
    10079: "mac-iceland",
    10081: "mac-turkish",
    12000: "utf-32-le",
    12001: "utf-32-be",
    20127: "ascii",
    20866: "koi8-r",
    20932: "euc_jp",
    20936: "gb2312",
    21866: "koi8-u",
    38598: "iso8859-8",
    50220: "iso2022_jp",
    50221: "iso2022_jp",
    50225: "iso2022_kr",
    51932: "euc_jp",
    51936: "gb2312",
    51949: "euc_kr",
    52936: "hz",
    54936: "gb18030",
    65000: "utf-7",
    65001: "utf-8",
}
_CODE_PAGES |= {28590 + part: f"iso8859-{part}" for part in range(1, 17)}
_CODE_PAGES |= {20000 + page: f"cp{page}" for page in (273, 277, 278, 280, 284, 285, 290, 297, 424, 871)}
_CODE_PAGES |= {21025: "cp1025", 964: "euc_tw", 51950: "euc_tw", 50227: "iso2022_cn", 50229: "iso2022_cn"}
_CODE_PAGES |= {5026: "cp930", 5035: "cp939"} | {50000 + page: f"cp{page}" for page in (930, 933, 935, 937, 939)}

_IANA = {
    "csutf8": "utf-8",
    "cswindows31j": "cp932",
    "csgb2312": "gbk",
    "csgbk": "gbk",
    "latin-9": "iso8859-15",
    "ebcdic-jp-kana": "cp290",
    **dict.fromkeys(["euc-jp-ms", "eucjpms", "eucjp-open", "eucjp-win"], "eucjp_ms"),
    **dict.fromkeys(["euctw", "cseuctw", "x-euc-tw", "cns11643"], "euc_tw"),
    **dict.fromkeys(["iso-2022-cn", "iso-2022-cn-ext", "iso2022cn", "csiso2022cn"], "iso2022_cn"),
    **dict.fromkeys(["tcvn3", "tcvn-5712", "tcvn5712", "tcvn5712-1"], "tcvn"),
    "csviscii": "viscii",
}
_NOT_CHARSETS = {"charmap", "idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape"}
_NUMBERED = re.compile(r"(?:cp|ccsid|ms|ibm|win|windows|x-cp|x-ibm|csibm)?[-_ ]?(\d{2,5})")
_UCS = re.compile(r"(?:iso-10646-)?ucs[-_ ]?([24])[-_ ]?(le|be)?|utf[-_ ]?(16|32)[-_ ]?(le|be)?")


@lru_cache(maxsize=512)
def codec_name(label: str) -> str:
    """Return the codec for a WHATWG, IANA or Python label, a code page number, UCS-2 or UCS-4."""
    from . import extra_codecs  # noqa: F401  (it registers codecs, and loads numpy, which --help must not wait for)

    spelled = label.strip().lower()
    for candidate in _spellings(spelled):
        try:
            name = codecs.lookup(candidate).name
            "a".encode(name)  # refuses hex, rot13 and other codecs that are not for text
        except (LookupError, ValueError):
            continue
        if name not in _NOT_CHARSETS:
            return _WIDER.get(name, name)
    raise SettingsError(f"unknown encoding {label!r}; try a name such as utf-8, gbk, shift_jis or windows-1252")


def _spellings(label: str) -> list[str]:
    if unicode := _UCS.fullmatch(label):
        bits = unicode[3] or 8 * int(unicode[1])
        return [f"utf-{bits}-{unicode[2] or unicode[4] or ''}".rstrip("-")]
    if numbered := _NUMBERED.fullmatch(label):
        number = int(numbered[1])
        return [_CODE_PAGES.get(number, f"cp{number:03}"), label]
    web_name = webencodings.LABELS.get(label, "replacement")
    if web_name in ("replacement", "x-user-defined"):
        return [_IANA.get(label, label)]
    return [label, webencodings.lookup(label).codec_info.name]
