"""How to read a file: one immutable value, checked when it is made."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Self

from .errors import SettingsError
from .formats.registry import FORMATS, Format
from .labels import codec_name

PERCENT_MODES = ("text", "all", "form", "off")
_MOST_LAYERS = 8
_DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}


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
    skip_rows: int | None = None
    no_header: bool = False
    columns: tuple[str, ...] = ()
    feed_encodings: tuple[str, ...] = ()
    """Not a setting: the firm verdicts on the latest earlier files of this file's feed, newest first."""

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
        for key in options.settings:
            takers = [name for name, kind in FORMATS.items() if key in kind.settings]
            if takers and options.format not in takers:
                raise SettingsError(f"{where}{key}: does not apply to {options.format}; add --format {takers[0]}")
        return options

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
    from .detection.languages import known_languages

    names = _names("no" if value is False else value)  # YAML reads Norwegian's code as false
    codes = tuple("no" if name == "False" else name.lower().replace("_", "-").split("-")[0] for name in names)
    for code in codes:
        if code not in known_languages():
            raise SettingsError(f"unknown language {code!r}; use one of {' '.join(sorted(known_languages()))}")
    return codes


def _delimiter(value: object) -> str:
    char = _DELIMITER_NAMES.get(str(value).lower(), str(value))
    if len(char) != 1 or not char.isascii() or char in '"\r\n\x00':
        raise SettingsError(f"expected one ASCII character, or a name such as tab, not {value!r}")
    return char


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
    "skip_rows": _count,
    "no_header": parse_switch,
    "columns": _names,
}
SETTING_NAMES = list(_PARSERS)
