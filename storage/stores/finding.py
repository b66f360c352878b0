"""Finds the files that one input names."""

import glob
import os

from ..patterns import MAGIC
from .base import Entry, scheme_of, store_for


def absolute(path: str) -> str:
    return path.rstrip("/") if scheme_of(path) else os.path.abspath(os.path.expanduser(path))


def find(given: str) -> list[Entry]:
    path = absolute(given)
    store = store_for(path)
    if entry := store.stat(path):
        return [entry]
    entries = list(store.walk(path))
    if entries or not MAGIC.search(given) or os.path.exists(path):
        return entries
    if not scheme_of(path):  # the current folder's own name may hold brackets
        path = os.path.join(glob.escape(os.getcwd()), os.path.expanduser(given))
    return list(store.glob(path))
