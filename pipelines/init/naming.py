"""Sorts files into feeds: those whose paths differ only in what changes from one delivery to the next.

That is numbers, dates, hexadecimal ids, packing, and the marks of copies. `2027/01/orders_0102.csv.gz` is of the feed
with the folder `[0-9]*/[0-9]*/`, the stem `orders_[0-9]*` and the extension `.csv`. Where that gives too many feeds to
look at each, names are ignored, and then folders too.
"""

import glob
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ...storage.core.naming import folder_and_name, plain_name
from ...storage.core.patterns import MAGIC
from ...storage.stores import store_for
from ...storage.stores.base import Entry
from ...storage.stores.finding import absolute

_MAX_FEEDS = 2000  # at least one file of each is read
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_VARYING = re.compile(
    rf"""(?ix) (?<![a-z0-9]) (?=[0-9a-f-]*[0-9][a-f]|[0-9a-f-]*[a-f][0-9])   # an id mixes digits and letters
               [0-9a-f]{{8,}} (?:-[0-9a-f]{{4,}})* (?![a-z0-9])
             | (?<![a-z]) (?:{_MONTH}) (?![a-z])
             | (?P<number> [0-9]+ (?:[-_.:T\ ][0-9]+)* )"""
)
_EXTENSION = re.compile(r"(?<=.)(\.[A-Za-z][A-Za-z0-9]{0,7})(?:[._-][0-9][0-9._-]*)?\Z", re.DOTALL)


class Shape(NamedTuple):
    """What the paths of a feed have in common, as the parts of a glob."""

    folder: str
    stem: str
    extension: str

    @property
    def glob(self) -> str:
        return f"{self.folder}/{self.stem}{self.extension}*"


class Feed(NamedTuple):
    shape: Shape
    root: str
    """The folder that the user named. Nothing in its path varies."""
    files: list[Entry]
    must_list_files: bool = False
    """Whether other files of this shape hold something else, so that no glob can tell tomorrow's apart."""


def root_of(given: str) -> str:
    """Return the folder that an input names, or the one that holds its file or the start of its glob."""
    path = absolute(given)
    entries = store_for(path).named(path)
    if entries is None:
        return folder_and_name(MAGIC.split(path)[0])[0]
    first = next(iter(entries), None)
    if first and first.path == path:
        return folder_and_name(path)[0]
    return path.rstrip("/")


def feeds_of(files: Sequence[Entry], roots: Sequence[str]) -> list[Feed]:
    feeds: dict[Shape, Feed] = {}
    for file in files:
        root = next((root for root in roots if file.path.startswith(f"{root}/")), folder_and_name(file.path)[0])
        shape = shape_of(file.path, root)
        feeds.setdefault(shape, Feed(shape, root, [])).files.append(file)
    found = list(feeds.values())
    for widened in (_of_any_name, _in_any_folder):
        if len(found) > _MAX_FEEDS:
            found = _merged(found, widened)
    return found


def shape_of(path: str, root: str) -> Shape:
    folder, name = folder_and_name(path)
    stem, extension = stem_and_extension(name)
    return Shape(_folder_glob(root, folder), _as_glob(stem), extension)


def stem_and_extension(name: str) -> tuple[str, str]:
    """`app.log.1.gz` gives `app` and `.log`."""
    plain = plain_name(name) or name
    found = _EXTENSION.search(plain)
    if found:
        return plain[: found.start()], found[1]
    return plain, ""


def fixed_start(stem: str) -> str:
    """Return what comes before the first part that varies."""
    found = _VARYING.search(stem)
    return stem[: found.start()] if found else stem


@lru_cache(maxsize=1024)
def _folder_glob(root: str, folder: str) -> str:
    return glob.escape(root) + _as_glob(folder.removeprefix(root))


def _as_glob(text: str) -> str:
    escaped = glob.escape(text)
    with_wildcards = _VARYING.sub(lambda found: "[0-9]*" if found["number"] else "*", escaped)
    return re.sub(r"\*\*+", "*", with_wildcards)  # `**` would cross folders


def _of_any_name(feed: Feed) -> Shape:
    return feed.shape._replace(stem="*" if feed.shape.extension else "")


def _in_any_folder(feed: Feed) -> Shape:
    return feed.shape._replace(folder=f"{glob.escape(feed.root)}/**")


def _merged(feeds: list[Feed], widened: Callable[[Feed], Shape]) -> list[Feed]:
    merged: dict[Shape, Feed] = {}
    for feed in feeds:
        shape = widened(feed)
        merged.setdefault(shape, Feed(shape, feed.root, [])).files.extend(feed.files)
    return list(merged.values())
