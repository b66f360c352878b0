"""A job's settings, from its config file and its flags."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from ..decoding.errors import SettingsError
from ..decoding.options import SETTING_NAMES, Options, parse_switch, require_known
from ..storage.patterns import path_filter

_JOB_KEYS = ["inputs", "output", "max_dead_ratio", "allow_empty", "overwrite", "rules", "beam"]
_RULE_KEYS = ["path", *(key for key in SETTING_NAMES if key != "format")]
DEFAULT_MAX_DEAD_RATIO = 0.1


@dataclass(frozen=True)
class Settings:
    inputs: list[str]
    output: str | None
    options: Options
    rules: list[tuple[str, Options]] = field(default_factory=list)
    max_dead_ratio: float = DEFAULT_MAX_DEAD_RATIO
    allow_empty: bool = False
    overwrite: bool = False
    beam_flags: list[str] = field(default_factory=list)

    def options_for(self, name: str) -> Options:
        """The first rule that matches wins."""
        return next((options for path, options in self.rules if path_filter(path).search(name)), self.options)


def load_settings(flags: Mapping[str, Any]) -> Settings:
    """Combine `flags`, where None means not given, with the config file that they name."""
    given = {key: value for key, value in flags.items() if value not in (None, []) and key != "config"}
    config = _read_config(flags["config"]) if flags.get("config") else {}
    where = f"{flags['config']}: " if config else ""
    for key in config:
        require_known(key, _JOB_KEYS + SETTING_NAMES, where)
    merged = {key: value for key, value in (config | given).items() if value is not None}
    from_flags, from_file = ({key: each[key] for key in SETTING_NAMES if key in each} for each in (given, config))
    format = {"format": merged.get("format")}
    Options.parse(from_file | format, where)  # so that an error in the file names the file

    def checked(key: str, check: Any, default: Any) -> Any:
        try:
            return check(merged[key]) if key in merged else default
        except SettingsError as error:
            raise SettingsError(f"{'' if key in given else where}{key}: {error}") from None

    rules = []
    for number, rule in enumerate(checked("rules", _mappings, [])):
        at, values = f"{where}rules[{number}].", _with_underscores(rule)
        for key in values:
            require_known(key, _RULE_KEYS, at)
        path = _rule_path(values.pop("path", None), at)
        Options.parse(values | format, at)
        rules.append((path, Options.parse(from_file | values | from_flags)))
    return Settings(
        inputs=checked("inputs", _paths, []),
        output=checked("output", _path, None),
        options=Options.parse(from_file | from_flags),
        rules=rules,
        max_dead_ratio=checked("max_dead_ratio", _ratio, DEFAULT_MAX_DEAD_RATIO),
        allow_empty=checked("allow_empty", parse_switch, False),
        overwrite=checked("overwrite", parse_switch, False),
        beam_flags=checked("beam", _beam_flags, []),
    )


def _read_config(path: str) -> dict[str, Any]:
    try:
        config = yaml.safe_load(Path(path).read_bytes())
    except OSError as error:
        raise SettingsError(f"cannot read the config file {path}: {error.strerror}") from None
    except yaml.YAMLError as error:
        # Not the whole message, which quotes the line: that may hold a credential.
        mark, problem = (
            getattr(error, "problem_mark", None),
            getattr(error, "problem", "it is not UTF-8 text"),
        )
        raise SettingsError(f"{path}{f', line {mark.line + 1}' if mark else ''}: {problem}") from None
    if not isinstance(config, dict | None):
        raise SettingsError(f"{path}: expected lines of `key: value`")
    return _with_underscores(config or {})


def _with_underscores(values: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key).replace("-", "_"): value for key, value in values.items()}


def _path(value: object) -> str:
    if not isinstance(value, str) or not value:
        raise SettingsError(f"expected a path, not {value!r}")
    return value


def _paths(value: object) -> list[str]:
    return list(map(_path, value if isinstance(value, list) else [value]))


def _mappings(value: object) -> list[dict[str, Any]]:
    if not isinstance(value, list) or not all(isinstance(rule, dict) for rule in value):
        raise SettingsError("expected a list of rules, each starting with `- path:`")
    return value


def _rule_path(value: object, at: str) -> str:
    try:
        path_filter(path := _path(value))
    except (SettingsError, re.error):
        raise SettingsError(f"{at}path: expected a pattern such as 'tokyo/*.csv', not {value!r}") from None
    return path


def _ratio(value: Any) -> float:
    try:
        if 0 <= float(value) <= 1 and not isinstance(value, bool):
            return float(value)
    except (TypeError, ValueError):
        pass
    raise SettingsError(f"expected a number from 0 to 1, not {value!r}")


def _beam_flags(value: object) -> list[str]:
    if not isinstance(value, dict):
        raise SettingsError("expected Beam's options as `name: value`")
    return [
        f"--{name}" if each is True else f"--{name}={each}"
        for name, setting in value.items()
        for each in (setting if isinstance(setting, list) else [setting])
        if each is not False and each is not None
    ]
