"""Turns the inputs that a user names into a list of files."""

import os
from collections.abc import Iterable, Mapping

from ..decoding.errors import SettingsError
from ..decoding.names import readable_names, unused_name
from .folder import OWN_NAMES
from .stores.base import UNLISTABLE, Entry, scheme_of
from .stores.finding import absolute, find


def match(inputs: Iterable[str], output: str | None = None, allow_empty: bool = False) -> list[Entry]:
    """Return each file once, in order of path. A path that exists is taken literally."""
    found: dict[str, Entry] = {}
    for given in inputs:
        try:
            entries = _outside(output, absolute(given), find(given))
        except OSError as error:
            raise SettingsError(f"cannot list the input {given}: {error}") from None
        if [(entry.path, entry.version) for entry in entries] == [(absolute(given), UNLISTABLE)]:
            raise SettingsError(f"cannot open the input {given}: it is forbidden, or a broken link")
        if not entries and not allow_empty:
            raise SettingsError(f"no file found at {given}; if that is expected, add --allow-empty")
        found |= {entry.path: entry for entry in entries}
    return [found[path] for path in sorted(found)]


def name_files(paths: list[str], languages: tuple[str, ...], known: Mapping[str, str]) -> dict[str, str]:
    """Give each path its `source_file`: itself unless it is not UTF-8, and never one that another has."""
    names = {path: known[path] for path in paths if path in known}
    taken = set(known.values())
    by_folder: dict[str, list[str]] = {}
    for path in paths:
        if path not in names:
            is_text = path.isascii() or not any("\ud800" <= char <= "\udfff" for char in path)
            by_folder.setdefault("" if is_text else os.path.dirname(path), []).append(path)
    for folder, group in sorted(by_folder.items()):
        written = [path.encode("utf-8", "surrogateescape") for path in group]
        for path, name in zip(group, readable_names(written, languages) if folder else group, strict=True):
            names[path] = unused_name(name, taken)
            taken.add(names[path])
    return names


def _outside(output: str | None, given: str, entries: list[Entry]) -> list[Entry]:
    if output is None:
        return entries
    roots = [output] if scheme_of(output) else [output, os.path.realpath(output)]
    if not scheme_of(output) and os.path.isdir(given):  # the output, as seen through a linked input
        roots.append(os.path.join(given, os.path.relpath(roots[1], os.path.realpath(given))))
    if f"{given}/".startswith(f"{output}/"):  # the inputs share the output's folder
        roots = [f"{output}/{name}" for name in OWN_NAMES]
    excluded = tuple(f"{root}/" for root in roots)
    return [entry for entry in entries if not f"{entry.path}/".startswith(excluded)]
