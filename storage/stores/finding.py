"""Finds the files that one input names."""

import glob
import os
from collections.abc import Iterable

from ..core.patterns import MAGIC
from . import store_for
from .base import Entry, scheme_of
from .local import with_slashes


def absolute(path: str) -> str:
    if scheme_of(path):
        return path.rstrip("/")
    return with_slashes(os.path.abspath(os.path.expanduser(path)))


def find(given: str) -> list[Entry]:
    return list(find_one_by_one(given))


def find_one_by_one(given: str) -> Iterable[Entry]:
    """For a caller that need not hold them all."""
    path = absolute(given)
    store = store_for(path)
    entries = store.named(path)
    if entries is not None:
        names_a_folder = given.endswith("/") and scheme_of(path)
        if names_a_folder:  # an object may have the same name
            return [entry for entry in entries if entry.path != path]
        return entries
    if not MAGIC.search(given):
        return []
    if not scheme_of(path):  # the current folder's own name may hold brackets
        path = absolute(os.path.join(glob.escape(os.getcwd()), os.path.expanduser(given)))
    return store.glob(path)
