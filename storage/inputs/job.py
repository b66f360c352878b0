"""The settings of one job: which files go into which output, and how."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from ...decoding.core.errors import SettingsError
from ...decoding.core.options import SETTING_NAMES, Options, parse_switch, require_known
from ...decoding.core.registry import FORMATS
from ..log.head import DEFAULT_MAX_DEAD_RATIO
from .rules import Rules, with_underscores

Path = str | os.PathLike[str]

NEEDS_PATHS = "run needs at least one INPUT and --output DIR, as arguments or in --config"


@dataclass(frozen=True)
class Job:
    rules: Rules
    values: Mapping[str, Any]
    """As they were given."""
    inputs: tuple[str, ...] = ()
    output: str | None = None
    max_dead_ratio: float = DEFAULT_MAX_DEAD_RATIO
    on_change: str = "replace"
    on_repeat: str = "read"
    allow_empty: bool = False
    overwrite: bool = False

    @classmethod
    def parse(cls, values: Mapping[str, Any], where: str = "") -> Self:
        """Check `values`, where None means the default. Errors name the key, after `where`."""
        parsed = {}
        for key, value in values.items():
            require_known(key, JOB_KEYS, where)
            try:
                if key in _PARSERS and value is not None:
                    parsed[key] = _PARSERS[key](value)
            except SettingsError as error:
                raise SettingsError(f"{where}{key}: {error}") from None
        options = {key: value for key, value in values.items() if key in SETTING_NAMES}
        return cls(Rules.parse(options, values.get("rules"), values.get("exclude"), where), values, **parsed)

    @property
    def options(self) -> Options:
        return self.rules.options

    def options_for(self, name: str) -> Options:
        return self.rules.options_for(name)


def useful_for(format: object, values: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out, of settings that several tables share, those that one table's format has no use for."""
    kind = FORMATS.get(str(format or Options.format).lower())
    useless = {key for other in FORMATS.values() for key in other.settings} - set(kind.settings if kind else ())
    return {key: value for key, value in with_underscores(values).items() if key not in useless}


def parse_path(value: object) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise SettingsError(f"expected a path, not {value!r}")
    return str(os.fspath(value))


def parse_ratio(value: Any) -> float:
    try:
        if 0 <= float(value) <= 1 and not isinstance(value, bool):
            return float(value)
    except (TypeError, ValueError):
        pass
    raise SettingsError(f"expected a number from 0 to 1, not {value!r}")


def _one_of(*choices: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        if str(value).lower() not in choices:
            raise SettingsError(f"expected {' or '.join(choices)}, not {value!r}")
        return str(value).lower()

    return parse


_PARSERS: dict[str, Callable[[Any], Any]] = {
    "inputs": lambda value: tuple(map(parse_path, value if isinstance(value, list | tuple) else [value])),
    "output": parse_path,
    "max_dead_ratio": parse_ratio,
    "on_change": _one_of("replace", "append"),
    "on_repeat": _one_of("read", "skip"),
    "allow_empty": parse_switch,
    "overwrite": parse_switch,
}
JOB_KEYS = [*_PARSERS, "rules", "exclude", *SETTING_NAMES]
