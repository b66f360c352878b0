"""Declares an option once, as a field of the dataclass that holds its value.

    trim: bool = switch("strip the padding from values", Topic.ROWS)

That line gives `Options.trim` and its default, the flag `--trim` and its help, the key `trim` of a config file and of
the transforms, and the Flex Template's parameter. Options that say how to read a file are fields of `Options`; those
of a whole job are fields of `Job`. Nothing here or there imports Arrow or Beam, so that `--help` is quick.
"""

from collections.abc import Callable, Mapping
from dataclasses import field, fields
from difflib import get_close_matches
from enum import Enum, auto
from typing import Any, NamedTuple, TypeVar

from .errors import SettingsError

Value = TypeVar("Value")


class Topic(Enum):
    """What an option is about. Each command takes the options of some topics, and `--help` keeps a topic together."""

    INPUTS = auto()
    OUTPUT = auto()
    RECORDS = auto()
    DETECTION = auto()
    TEXT = auto()
    ROWS = auto()
    """How one row splits into values. A replay may change these, but not those of TABLE."""
    TABLE = auto()


class Declaration(NamedTuple):
    help: str
    metavar: str | None = None
    """What stands for the value in `--help`; None for a switch, which takes no value."""
    topic: Topic | None = None
    parse: Callable[[Any], Any] = str
    """Takes a flag's text, or a value from YAML or Python. Returns the field's value, or raises SettingsError."""
    takes_several: bool = False
    """Whether the command line may give it more than once."""


def option(
    default: Value, parse: Callable[[Any], Value], metavar: str, help: str, topic: Topic, takes_several: bool = False
) -> Value:
    """Declare a dataclass's field as an option that takes a value. See `Declaration` for the arguments."""
    return field(default=default, metadata={Declaration: Declaration(help, metavar, topic, parse, takes_several)})


def switch(help: str, topic: Topic) -> bool:
    """Declare a dataclass's field as an option that is off unless it is given."""
    return field(default=False, metadata={Declaration: Declaration(help, None, topic, parse_switch)})


def declarations_of(holder: Any) -> dict[str, Declaration]:
    """Return the options among a dataclass's fields, by name and in order."""
    return {each.name: each.metadata[Declaration] for each in fields(holder) if Declaration in each.metadata}


def parse_values(
    values: Mapping[str, Any], declarations: Mapping[str, Declaration], known: list[str], where: str
) -> dict[str, Any]:
    """Parse the values that are declared and not None. A key that is not `known` is an error.

    Errors name the key, after `where`.
    """
    parsed = {}
    for key, value in values.items():
        require_known(key, known, where)
        if key in declarations and value is not None:
            try:
                parsed[key] = declarations[key].parse(value)
            except SettingsError as error:
                raise SettingsError(f"{where}{key}: {error}") from None
    return parsed


def flag_of(key: str) -> str:
    return f"--{key.replace('_', '-')}"


def require_known(key: object, known: list[str], where: str = "") -> None:
    if key not in known:
        near = get_close_matches(str(key), known, n=1)
        advice = f"did you mean {near[0]}?" if near else f"the settings are {', '.join(known)}"
        raise SettingsError(f"{where}{key}: unknown setting; {advice}")


def parse_switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise SettingsError(f"expected true or false, not {value!r}")
    return value
