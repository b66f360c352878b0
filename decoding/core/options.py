"""How to read a file: one immutable value, checked when it is made."""

import hashlib
import json
import re
import shlex
import string
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Self

from .errors import SettingsError
from .labels import codec_name
from .registry import FORMATS, Format

PERCENT_MODES = ("text", "all", "form", "off")
NO_QUOTE = ONE_COLUMN = "none"
SPACES = "spaces"  # as a delimiter, any run of them
_MOST_LAYERS, _MOST_BYTES = 8, 16 << 20
_DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}
_DELIMITER_NAMES |= {"none": ONE_COLUMN, "ctrl-a": "\x01", "\\x01": "\x01", "\\001": "\x01"}


@dataclass(frozen=True)
class Options:
    """Fields are named as the command line's flags. Build one from users' values with `parse`."""

    format: str = "lines"
    encoding: str | None = None
    language: tuple[str, ...] = ()
    percent: str = "text"
    percent_charset: str | None = None
    percent_columns: tuple[str, ...] = ()
    percent_layers: int = 1
    backslash_escapes: bool = False
    repair: bool = False
    delimiter: str | None = None
    quote: str | None = None
    trim: bool = False
    skip_rows: int | None = None
    skip_footer: int = 0
    no_header: bool = False
    columns: tuple[str, ...] = ()
    expect_columns: tuple[str, ...] = ()
    rename: tuple[tuple[str, str], ...] = ()
    column_names: str = "written"
    widths: tuple[int, ...] = ()
    record_bytes: int | None = None
    feed_encodings: tuple[str, ...] = ()
    """Not a setting: the firm verdicts on the latest earlier files of this file's feed, newest first."""
    settled_names: tuple[tuple[str, str], ...] = ()
    """Not a setting: written names whose safe names could clash, each with the column that the output has given it."""

    @classmethod
    def parse(cls, values: Mapping[str, Any], where: str = "") -> Self:
        """Check `values`, where None means the default. Errors name the key, after `where`."""
        parsed = {}
        for key, value in values.items():
            require_known(key, SETTING_NAMES, where)
            try:
                if value is not None:
                    parsed[key] = _PARSERS[key](value)
            except SettingsError as error:
                raise SettingsError(f"{where}{key}: {error}") from None
        options = cls(**parsed)
        if conflict := next(options._conflicts(), None):
            raise SettingsError(where + conflict)
        return options

    def _conflicts(self) -> Iterator[str]:
        for key in self.settings:
            takers = [name for name, kind in FORMATS.items() if key in kind.settings]
            if takers and self.format not in takers:
                yield f"{key}: does not apply to the format {self.format}; add --format {' or '.join(takers)}"
        yield from (f"{key}: the format {self.format} needs this" for key in self.kind.needs if not getattr(self, key))
        if self.widths and self.columns and len(self.widths) != len(self.columns):
            yield f"columns: there are {len(self.columns)} names for {len(self.widths)} widths"
        if self.record_bytes and sum(self.widths) > self.record_bytes:
            yield f"widths: they add up to {sum(self.widths)} bytes, and a record has {self.record_bytes}"
        if self.delimiter and self.quote != NO_QUOTE and (self.quote or '"') in self.delimiter:
            yield "delimiter: it cannot hold the quote; choose another with --quote"

    @property
    def kind(self) -> Format:
        """What the format is like, so that no code needs to test its name."""
        return FORMATS[self.format]

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that are not at their defaults, as `parse` takes them."""
        return {key: getattr(self, key) for key in SETTING_NAMES if getattr(self, key) != getattr(Options, key)}

    @cached_property
    def fingerprint(self) -> str:
        """A hash that a new option, left at its default, does not change."""
        return hashlib.sha256(json.dumps(self.settings, sort_keys=True).encode()).hexdigest()[:12]


def as_flags(settings: Mapping[str, Any]) -> str:
    """Write settings as a shell would take them."""
    words = []
    for key, value in settings.items():
        words.append(f"--{key.replace('_', '-')}")
        if value is not True:
            text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
            words.append({"\t": "tab", "\x01": "ctrl-a"}.get(text, text))
    return shlex.join(words)


def require_known(key: object, known: list[str], where: str = "") -> None:
    if key not in known:
        near = get_close_matches(str(key), known, n=1)
        advice = f"did you mean {near[0]}?" if near else f"the settings are {', '.join(known)}"
        raise SettingsError(f"{where}{key}: unknown setting; {advice}")


def parse_switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise SettingsError(f"expected true or false, not {value!r}")
    return value


def _choice(value: object, choices: tuple[str, ...]) -> str:
    name = "off" if value is False else str(value).lower()  # YAML reads a bare `off` as false
    if name not in choices:
        raise SettingsError(f"expected one of {', '.join(choices)}, not {value!r}")
    return name


def _names(value: object) -> tuple[str, ...]:
    if isinstance(value, str):
        return tuple(name.strip() for name in value.split(",")) if value else ()
    if not isinstance(value, Iterable) or isinstance(value, Mapping):
        raise SettingsError(f"expected a list of names, not {value!r}")
    return tuple(map(str, value))


def _languages(value: object) -> tuple[str, ...]:
    from .languages import known_languages

    names = _names("no" if value is False else value)  # YAML reads Norwegian's code as false
    codes = tuple("no" if name == "False" else name.lower().replace("_", "-").split("-")[0] for name in names)
    for code in codes:
        if code not in known_languages():
            raise SettingsError(f"unknown language {code!r}; use one of {' '.join(sorted(known_languages()))}")
    return codes


def _delimiter(value: object) -> str:
    text = _DELIMITER_NAMES.get(str(value).lower(), str(value))
    is_unknown_name = len(text) > 1 and text.isalpha() and text.isascii() and text not in (ONE_COLUMN, SPACES)
    if not text or is_unknown_name or re.search("[\r\n\x00\ud800-\udfff]", text) or not isinstance(value, str):
        raise SettingsError(f"expected characters such as ; or ~|~, or a name such as tab, not {value!r}")
    return text


def _quote(value: object) -> str:
    text = NO_QUOTE if str(value).lower() in (NO_QUOTE, "") else str(value)
    if text != NO_QUOTE and text not in set(string.punctuation) - {"\\"}:
        raise SettingsError(f"expected one ASCII punctuation mark or none, not {value!r}")
    return text


def _widths(value: object) -> tuple[int, ...]:
    widths = _names(str(value) if isinstance(value, int) else value)
    return tuple(_count(width, least=1, most=_MOST_BYTES) for width in widths)


def _renamings(value: Any) -> tuple[tuple[str, str], ...]:
    """Take a mapping, its items, or `old=new,old=new`."""
    if isinstance(value, str):
        value = [pair.rsplit("=", 1) for pair in _names(value)]
    pairs = list(value.items()) if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 and pair[1] not in (None, "") for pair in pairs):
        raise SettingsError(f"expected written names and their new ones, such as Preis=price, not {value!r}")
    return tuple((str(old).strip(), str(new).strip()) for old, new in pairs)


def _count(value: object, least: int = 0, most: int = 1 << 62) -> int:
    if not str(value).isdecimal() or not least <= int(str(value)) <= most:
        span = f"from {least} to {most:,}" if most < 1 << 62 else f"{least or 'zero'} or more"
        raise SettingsError(f"expected a whole number, {span}, not {value!r}")
    return int(str(value))


_PARSERS: dict[str, Any] = {
    "format": lambda value: _choice(value, tuple(FORMATS)),
    "encoding": lambda value: codec_name(str(value)),
    "language": _languages,
    "percent": lambda value: _choice(value, PERCENT_MODES),
    "percent_charset": lambda value: codec_name(str(value)),
    "percent_columns": _names,
    "percent_layers": lambda value: _count(value, least=1, most=_MOST_LAYERS),
    "backslash_escapes": parse_switch,
    "repair": parse_switch,
    "delimiter": _delimiter,
    "quote": _quote,
    "trim": parse_switch,
    "skip_rows": _count,
    "skip_footer": _count,
    "no_header": parse_switch,
    "columns": _names,
    "expect_columns": _names,
    "rename": _renamings,
    "column_names": lambda value: _choice(value, ("written", "safe")),
    "widths": _widths,
    "record_bytes": lambda value: _count(value, least=1, most=_MOST_BYTES),
}
SETTING_NAMES = list(_PARSERS)
