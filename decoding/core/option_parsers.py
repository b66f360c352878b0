"""Turns what a user gave for an option into its value. It may be a flag's text, or any value of YAML's or Python's."""

import re
import string
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .errors import SettingsError
from .labels import codec_name

NO_QUOTE = ONE_COLUMN = "none"
SPACES = "spaces"  # as a delimiter, any run of them
MAX_WIDTH_BYTES = 16 << 20  # of a field or a record of fixed length, which is held in memory whole
_MAX_COUNT = 1 << 62  # in effect no limit, but it fits an int64
_DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}
_DELIMITER_NAMES |= {"none": ONE_COLUMN, "ctrl-a": "\x01", "\\x01": "\x01", "\\001": "\x01"}
_NEVER_IN_A_DELIMITER = re.compile("[\r\n\x00\ud800-\udfff]")


def one_of(*choices: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        name = "off" if value is False else str(value).lower()  # YAML reads a bare `off` as false
        if name not in choices:
            raise SettingsError(f"expected one of {', '.join(choices)}, not {value!r}")
        return name

    return parse


def whole_number(least: int = 0, most: int = _MAX_COUNT) -> Callable[[object], int]:
    def parse(value: object) -> int:
        if str(value).isdecimal() and least <= int(str(value)) <= most:
            return int(str(value))
        span = f"from {least} to {most:,}" if most < _MAX_COUNT else f"{least or 'zero'} or more"
        raise SettingsError(f"expected a whole number, {span}, not {value!r}")

    return parse


def parse_encoding(value: object) -> str:
    return codec_name(str(value))


def parse_names(value: object) -> tuple[str, ...]:
    if isinstance(value, str):
        return tuple(name.strip() for name in value.split(",")) if value else ()
    if not isinstance(value, Iterable) or isinstance(value, Mapping):
        raise SettingsError(f"expected a list of names, not {value!r}")
    return tuple(map(str, value))


def parse_languages(value: object) -> tuple[str, ...]:
    from .languages import known_languages

    if value is False:  # YAML reads Norwegian's code as false, alone or in a list
        value = "no"
    codes = []
    for name in parse_names(value):
        code = "no" if name == "False" else name.lower().replace("_", "-").split("-")[0]
        if code not in known_languages():
            raise SettingsError(f"unknown language {code!r}; use one of {' '.join(sorted(known_languages()))}")
        codes.append(code)
    return tuple(codes)


def parse_delimiter(value: object) -> str:
    text = _DELIMITER_NAMES.get(str(value).lower(), str(value))
    is_word = len(text) > 1 and text.isalpha() and text.isascii()
    is_unknown_name = is_word and text not in (ONE_COLUMN, SPACES)
    if not isinstance(value, str) or not text or is_unknown_name or _NEVER_IN_A_DELIMITER.search(text):
        raise SettingsError(f"expected characters such as ; or ~|~, or a name such as tab, not {value!r}")
    return text


def parse_quote(value: object) -> str:
    text = str(value)
    if text.lower() in (NO_QUOTE, ""):
        return NO_QUOTE
    if text not in set(string.punctuation) - {"\\"}:
        raise SettingsError(f"expected one ASCII punctuation mark or none, not {value!r}")
    return text


def parse_widths(value: object) -> tuple[int, ...]:
    if isinstance(value, int):
        value = str(value)
    return tuple(map(whole_number(1, MAX_WIDTH_BYTES), parse_names(value)))


def parse_renamings(value: Any) -> tuple[tuple[str, str], ...]:
    """Take a mapping, its items, or `old=new,old=new`."""
    if isinstance(value, str):
        value = [pair.rsplit("=", 1) for pair in parse_names(value)]
    pairs = list(value.items()) if isinstance(value, Mapping) else value
    if not isinstance(pairs, list | tuple) or not all(map(_is_renaming, pairs)):
        raise SettingsError(f"expected written names and their new ones, such as Preis=price, not {value!r}")
    return tuple((str(old).strip(), str(new).strip()) for old, new in pairs)


def _is_renaming(pair: object) -> bool:
    return isinstance(pair, list | tuple) and len(pair) == 2 and pair[1] not in (None, "")
