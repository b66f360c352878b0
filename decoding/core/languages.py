"""Loads languages.toml: which language is written in which code page, and how often."""

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

_ALIASES = {"nb": "no", "nn": "no"}


class Language(NamedTuple):
    name: str
    rarity: float
    words: str | None
    pages: dict[str, float]
    is_latin: bool

    @property
    def code(self) -> str:
        """The name without the way of writing, as `--language` takes it."""
        return self.name.partition("-")[0]

    def is_named_in(self, codes: tuple[str, ...]) -> bool:
        return any(_ALIASES.get(code, code) == self.code for code in codes)


@cache
def languages() -> list[Language]:
    """Return the languages in the order of the model's columns."""
    known = tomllib.loads(Path(__file__).with_name("languages.toml").read_text("utf-8"))

    def pages(written: str) -> dict[str, float]:
        entries = (
            entry.partition(":") for name in written.split() for entry in known["families"].get(name, name).split()
        )
        return {page: float(rarity or known["pages"][page]) for page, _, rarity in entries}

    return [
        Language(name, entry["rarity"], entry.get("words"), pages(entry["pages"]), entry.get("latin", True))
        for name, entry in known["languages"].items()
    ]


def known_languages() -> set[str]:
    return {*_ALIASES, *(language.code for language in languages())}
