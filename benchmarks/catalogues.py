"""Makes labelled files of real text, from gettext translation catalogues. The model has seen none of it."""

import random
import re
import struct
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

_WEST, _CENTRAL = "cp1252 cp1252 cp850 mac-roman iso8859-15", "cp1250 cp1250 iso8859-2 cp852"
_PAGES = {
    **dict.fromkeys(["af", "br", "ca", "cy", "da", "de", "es", "eu", "fi", "fr", "ga", "gd", "gl"], _WEST),
    **dict.fromkeys(["is", "it", "nb", "nl", "nn", "pt", "pt_BR", "sq", "sv"], _WEST),
    **dict.fromkeys(["bs", "cs", "hr", "hsb", "hu", "pl", "ro", "sk", "sl"], _CENTRAL),
    **dict.fromkeys(["et", "lt", "lv"], "cp1257 cp1257 cp775 iso8859-4"),
    **dict.fromkeys(["be", "bg", "mk", "sr"], "cp1251 cp1251 iso8859-5 mac-cyrillic"),
    **dict.fromkeys(["zh_Hans", "zh_CN"], "gb18030"),
    **dict.fromkeys(["zh_Hant", "zh_TW"], "cp950"),
    "ru": "cp1251 koi8-r cp866 iso8859-5 mac-cyrillic",
    "uk": "cp1251 koi8-u cp1125",
    "kk": "kz1048",
    "tr": "cp1254 cp1254 cp857 mac-turkish",
    "eo": "iso8859-3",
    "vi": "cp1258",
    "el": "cp1253 iso8859-7 cp737 mac-greek",
    "he": "cp1255 cp862",
    "ar": "cp1256 iso8859-6 cp720",
    "fa": "cp1256",
    "th": "cp874",
    "ja": "cp932 euc_jp",
    "ko": "cp949",
}
_GARBLED = re.compile("Ã[\x80-\xbf]|\ufffd")  # a few catalogues are damaged themselves
_LINES = (1, 2, 5, 20, 100)


def translations(folder: Path) -> dict[str, list[str]]:
    """Return the distinct translated lines beyond ASCII under a folder, by locale."""
    found: dict[str, set[str]] = defaultdict(set)
    for path in folder.rglob("LC_MESSAGES/*.mo"):
        data = path.read_bytes()
        order = "<" if data[0] == 0xDE else ">"
        count, _, table = struct.unpack_from(f"{order}3I", data, 8)
        if b"charset=utf-8" in data.lower() and not path.name.startswith("iso_"):
            for size, at in struct.iter_unpack(f"{order}2I", data[table + 8 : table + 8 * count]):
                lines = re.split("[\r\n\x00]", data[at : at + size].decode("utf-8", "ignore"))
                found[path.parts[-3]].update(
                    line.strip() for line in lines if not line.isascii() and not _GARBLED.search(line)
                )
    return {locale: sorted(lines) for locale, lines in sorted(found.items())}


def tables(texts: dict[str, list[str]], seed: int, rounds: int = 1) -> Iterator[tuple[bytes, str]]:
    """Yield small tables of the texts, a third of them in capitals, each with its encoding."""
    rng = random.Random(seed)
    for locale, lines in texts.items():
        for page in _PAGES.get(locale, "").split() * rounds:
            for count in _LINES:
                chosen: Iterable[str] = rng.sample(lines, min(len(lines), 2 * count))
                chosen = map(_in_capitals, chosen) if rng.random() < 1 / 3 else chosen
                cells = [cell for line in chosen if (cell := _encoded(line[:80], page)) and not cell.isascii()][:count]
                rows = [b"%d;%b;%d.00\r\n" % (at, cell, rng.randrange(999)) for at, cell in enumerate(cells)]
                if rows:
                    yield b"id;text;amount\r\n" + b"".join(rows), page


def _in_capitals(line: str) -> str:
    return line.upper().translate(str.maketrans("ΆΈΉΊΌΎΏ", "ΑΕΗΙΟΥΩ"))


def _encoded(line: str, page: str) -> bytes | None:
    line = line.translate(str.maketrans("șțȘȚی", "şţŞŢي"))
    if page == "cp1258":  # it has most tones only as combining marks
        line = "".join(char if char.encode(page, "ignore") else _tone_apart(char) for char in line)
    data = line.encode(page, "ignore")
    return data if data.decode(page) == line else None


def _tone_apart(char: str) -> str:
    parts = sorted(unicodedata.normalize("NFD", char), key="\u0300\u0301\u0303\u0309\u0323".count)
    return unicodedata.normalize("NFC", "".join(parts[:-1])) + parts[-1]
