"""Which files and archive members are read, and under which options."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from ...decoding.core.errors import SettingsError
from ...decoding.core.options import SETTING_NAMES, Options, require_known
from ..patterns import path_filter

_RULE_KEYS = ["path", *(key for key in SETTING_NAMES if key != "format")]
_LEFTOVER = re.compile(
    r"""\.(?: filepart | part | partial | crdownload | download | uploading | tmp | _COPYING_   # not all there yet
            | (?:md5|sha1|sha224|sha256|sha384|sha512)(?:sum)? | crc | sfv
            | lock | lck )$
      | /(?: (?:md5|sha1|sha256|sha512)sums(?:\.txt)? | ~\$[^/]* | thumbs\.db | desktop\.ini )$""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class Rules:
    options: Options
    """For what no rule matches."""
    by_pattern: tuple[tuple[str, Options], ...] = ()
    exclude: tuple[str, ...] = ()

    @classmethod
    def parse(cls, options: Mapping[str, Any], rules: object = None, exclude: object = None, where: str = "") -> Self:
        """Check users' values. Each rule's options apply on top of `options`."""
        shared = Options.parse(options, where)
        if not isinstance(rules, list | tuple | None) or not all(isinstance(rule, Mapping) for rule in rules or ()):
            raise SettingsError(f"{where}rules: expected a list of rules, each starting with `- path:`")
        by_pattern = []
        for number, rule in enumerate(rules or ()):
            at, values = f"{where}rules[{number}].", with_underscores(rule)
            for key in values:
                require_known(key, _RULE_KEYS, at)
            pattern = _pattern(values.pop("path", None), f"{at}path")
            by_pattern.append((pattern, Options.parse({**options, **values}, at)))
        patterns = exclude if isinstance(exclude, list | tuple) else [] if exclude is None else [exclude]
        return cls(shared, tuple(by_pattern), tuple(_pattern(each, f"{where}exclude") for each in patterns))

    @property
    def all_options(self) -> list[Options]:
        return [self.options, *(options for _, options in self.by_pattern)]

    def options_for(self, *names: str) -> Options:
        """The first rule that matches wins. A file that has moved goes by its old name too."""
        return next((options for pattern, options in self.by_pattern if matches(pattern, names)), self.options)

    def excludes(self, *names: str) -> bool:
        return any(matches(pattern, names) for pattern in self.exclude)

    def for_members(self, file_name: str, *known_as: str) -> Callable[[str], Options | None]:
        """Return what gives the options of each member of a file, or None to leave it out."""

        def options_of(member: str) -> Options | None:
            names = [name + member[len(file_name) :] for name in known_as or [file_name]]
            return None if self.excludes(*names) or is_leftover(member) else self.options_for(*names)

        return options_of


def is_leftover(name: str) -> bool:
    """Tell whether a name is that of a partial upload, a checksum or a lock."""
    return bool(_LEFTOVER.search(name[name.rfind("/") :] if "/" in name else f"/{name}"))


def matches(pattern: str, names: Iterable[str]) -> bool:
    return any(map(path_filter(pattern).search, names))


def with_underscores(values: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key).replace("-", "_"): value for key, value in values.items()}


def _pattern(value: object, key: str) -> str:
    try:
        if isinstance(value, str) and value and path_filter(value):
            return value
    except re.error:
        pass
    raise SettingsError(f"{key}: expected a pattern such as 'tokyo/*.csv', not {value!r}")
