"""Finds the files that one input names."""

import glob
import os

from ..patterns import MAGIC
from . import store_for
from .base import Entry, scheme_of
from .local import with_slashes


def absolute(path: str) -> str:
    return path.rstrip("/") if scheme_of(path) else with_slashes(os.path.abspath(os.path.expanduser(path)))


def find(given: str) -> list[Entry]:
    path = absolute(given)
    store = store_for(path)
    if (entries := store.named(path)) is not None:
        return [entry for entry in entries if entry.path != path or not given.endswith("/") or not scheme_of(path)]
    if not MAGIC.search(given):
        return []
    if not scheme_of(path):  # the current folder's own name may hold brackets
        path = absolute(os.path.join(glob.escape(os.getcwd()), os.path.expanduser(given)))
    return list(store.glob(path))
