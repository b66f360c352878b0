"""Turns what a user gave for an option into its value. It may be a flag's text, or any value of YAML's or Python's."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from .errors import SettingsError
from .labels import codec_name

NO_QUOTE = ONE_COLUMN = "none"
SPACES = "spaces"  # as a delimiter, any run of them
VARIABLE = "variable"  # as a record's length: each record follows its own
BACKSLASH = "backslash"
TEXT, PACKED, ZONED, BINARY_INTEGER = "", "p", "z", "b"  # the kinds of field, as --widths writes them
_MAX_NUMBER_BYTES = {PACKED: 32, ZONED: 64, BINARY_INTEGER: 8}  # 63 digits is the most that a mainframe allows
_NUMERIC_WIDTH = re.compile(r"([0-9]{1,2})([pzb])([0-9]{0,2})")
_WRITTEN_CONTROL = re.compile(r"\\(?:[nrt0]|x[0-7][0-9a-fA-F])")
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
    if len(text) > 1 or text in "\\ " or _NEVER_IN_A_DELIMITER.search(text):
        raise SettingsError(f"expected one character that is no space, backslash or line end, or none, not {value!r}")
    return text


def parse_line_end(value: object) -> str:
    """A shell makes control characters hard to type, so they may be written as in Python."""
    if not isinstance(value, str) or not value or re.search("[\ud800-\udfff]", value):
        raise SettingsError(rf"expected characters such as |^| or \x1e, or nul, not {value!r}")
    if value.lower() == "nul":
        return "\x00"
    return _WRITTEN_CONTROL.sub(lambda written: written[0].encode().decode("unicode_escape"), value)


def parse_text(value: object) -> str:
    if not isinstance(value, str):
        raise SettingsError(f"expected text, not {value!r}; in YAML, put it in quotes")
    return value


def parse_pattern(value: object) -> str:
    try:
        return re.compile(parse_text(value)).pattern
    except re.error as error:
        raise SettingsError(f"{value!r} is not a regular expression: {error}") from None


def parse_record_bytes(value: object) -> int | str:
    if str(value).lower() == VARIABLE:
        return VARIABLE
    return whole_number(1, MAX_WIDTH_BYTES)(value)


class Field(NamedTuple):
    """One of --widths. `5p2` is five bytes of packed decimal, of whose digits two follow the point."""

    size: int
    kind: str = TEXT
    decimals: int = 0


def field_of(width: int | str) -> Field:
    numeric = _NUMERIC_WIDTH.fullmatch(str(width))
    if numeric:
        return Field(int(numeric[1]), numeric[2], int(numeric[3] or 0))
    return Field(int(width))


def parse_widths(value: object) -> tuple[int | str, ...]:
    """A text field's width is a number, and any other's is as written."""
    if isinstance(value, int):
        value = str(value)
    return tuple(_parse_width(width.lower()) for width in parse_names(value))


def _parse_width(width: str) -> int | str:
    if width.isdecimal():
        return whole_number(1, MAX_WIDTH_BYTES)(width)
    if not _NUMERIC_WIDTH.fullmatch(width):
        raise SettingsError(f"expected a width such as 10, 5p2 (packed), 7z2 (zoned) or 2b (binary), not {width!r}")
    size, kind, _ = field_of(width)
    if not 0 < size <= _MAX_NUMBER_BYTES[kind]:
        raise SettingsError(f"expected from 1 to {_MAX_NUMBER_BYTES[kind]} bytes in such a field, not {width!r}")
    return width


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
