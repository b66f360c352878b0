"""A value that is pickled and compressed once."""

import pickle
from typing import Generic, TypeVar, cast

import zstandard

T = TypeVar("T")


class Sealed(Generic[T]):
    """Holds a value as compressed bytes, until `open` gives a copy of it.

    Beam encodes and copies an element several times on its way, which is dear if it lists thousands of files.
    """

    def __init__(self, value: T) -> None:
        self._data = zstandard.compress(pickle.dumps(value), 1)

    def open(self) -> T:
        return cast(T, pickle.loads(zstandard.decompress(self._data)))
