"""Finds globs that take a table's files, today's and tomorrow's, and nobody else's.

Each feed tries globs from wide to narrow: `orders*.csv*`, then `orders_[0-9]*.csv*`, and at last its files' own paths.
A glob is tried by listing it as `run` will, so the two cannot disagree about links, dot-files or brackets.
"""

import glob
import os
import re
from collections.abc import Iterator, Sequence

from ...storage.core.naming import folder_and_name
from ...storage.inputs.matching import list_inputs
from ...storage.stores.base import Entry
from .grouping import Table
from .naming import Feed, fixed_start, shape_of, stem_and_extension

_LAST_WORD = re.compile(r"[^\W_]*\Z")


class Globber:
    def __init__(self, files: Sequence[Entry], output: str) -> None:
        self._paths = {file.path for file in files}
        self._places = {file.place for file in files}
        self._output = output
        self._listings: dict[str, list[Entry]] = {}

    def globs_for(self, table: Table) -> list[str]:
        own = {file.place for file in table.files}
        uncovered = set(own)
        globs = []
        starts = _starts_by_folder(table.feeds)
        for feed in table.feeds:
            if feed.must_list_files:
                candidates = _by_number(feed, table)
            else:
                candidates = _wide_to_narrow(feed, starts[feed.shape.folder, feed.shape.extension])
            for candidate in candidates:
                if uncovered.isdisjoint(file.place for file in feed.files):
                    break
                found = self._listing(candidate)
                is_useful = any(file.place in uncovered for file in found)
                if is_useful and all(file.place in own or self._is_new_in(feed, file) for file in found):
                    globs.append(candidate)
                    uncovered -= {file.place for file in found}
            globs += [self._naming(file) for file in feed.files if file.place in uncovered]
        return globs

    def _listing(self, pattern: str) -> list[Entry]:
        if pattern not in self._listings:
            self._listings[pattern] = list_inputs([pattern], self._output, allow_empty=True).entries
        return self._listings[pattern]

    def _is_new_in(self, feed: Feed, file: Entry) -> bool:
        """Tell whether a file belongs to the feed, though it came just now or was not among the inputs."""
        return file.place not in self._places and shape_of(file.path, feed.root) == feed.shape

    def _naming(self, file: Entry) -> str:
        """Escape a path, which would become a glob once its file is gone, unless that is another file's name."""
        escaped = glob.escape(file.path)
        return file.path if escaped in self._paths else escaped


def common_start(feeds: Sequence[Feed]) -> str:
    """Return the whole words that the feeds' names all start with, short of any part that varies."""
    starts = {fixed_start(stem_and_extension(folder_and_name(feed.files[0].path)[1])[0]) for feed in feeds}
    common = _shared_start(list(starts))
    return common if common in starts else _LAST_WORD.sub("", common)


def _shared_start(names: list[str]) -> str:
    return os.path.commonprefix(names)  # noqa: RUF071  (these are names, not paths)


def _starts_by_folder(feeds: Sequence[Feed]) -> dict[tuple[str, str], str]:
    """Return the common start of the feeds of each folder and extension."""
    alike: dict[tuple[str, str], list[Feed]] = {}
    for feed in feeds:
        alike.setdefault((feed.shape.folder, feed.shape.extension), []).append(feed)
    return {key: common_start(each) for key, each in alike.items()}


def _by_number(feed: Feed, table: Table) -> Iterator[str]:
    """A number may be what tells the tables of one feed apart, as in `store_7_0102.csv`."""
    names = [folder_and_name(file.path)[1] for file in table.files]
    common = _LAST_WORD.sub("", _shared_start(names))
    if len(names) > 1 and common != fixed_start(common):
        yield f"{feed.shape.folder}/{glob.escape(common)}*"


def _wide_to_narrow(feed: Feed, start_of_neighbours: str) -> Iterator[str]:
    folder, own_stem, extension = feed.shape
    stems = [f"{glob.escape(start)}*" for start in (start_of_neighbours, common_start([feed]))]
    if own_stem == "*":  # its files' names have nothing in common
        stems = []
    for stem in dict.fromkeys([*stems, own_stem]):
        is_open_ended = stem.endswith("*") and not extension
        if not is_open_ended:
            yield f"{folder}/{stem}{extension}*"  # for .gz, and a rotated log's .1
        yield f"{folder}/{stem}{extension}"
