"""Opens listed files, and makes sure that each is still the file that was listed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from xxhash import xxh3_64_intdigest

from ...decoding.core.errors import JobError
from ...decoding.core.source import Retracted, Source
from ..stores import open_each
from ..stores.base import Entry, Opening, Store, is_lasting, scheme_of

_HEAD_BYTES = 4096  # one page of the disk, and enough to tell a log that grew from one that began again

Found = TypeVar("Found")


class Changed(Exception):
    """A file is no longer as it was listed."""


def start_hash_of(file: Source) -> int:
    return xxh3_64_intdigest(file.read(0, _HEAD_BYTES))


def look_into(
    files: Sequence[Entry], look: Callable[[Entry, Source | OSError], Found], is_retractable: bool
) -> Iterator[Found | None]:
    """Yield what `look` makes of each file, or of the error that makes it unreadable; None if it is changing."""
    for file, (store, opening) in zip(files, open_each(files), strict=True):
        found: Found | None = None
        try:
            with opened(store, opening, file, file.size, is_retractable) as source:
                found = look(file, source)
        except Changed:
            pass
        except Retracted:
            (found,) = look_into([file], look, is_retractable=False)
        yield found


@contextmanager
def opened(
    store: Store, opening: Opening, file: Entry, size: int, is_retractable: bool, in_full: bool = False
) -> Iterator[Source | OSError]:
    """Give a file's first `size` bytes, named by its path, or the lasting error that keeps it shut.

    Any other error says nothing about the file, and is raised.
    """
    try:
        with ExitStack() as resources:
            found: Source | OSError
            try:
                fetch = resources.enter_context(opening)
                found = Source(file.path, size, fetch, retractable=is_retractable, is_local=not scheme_of(file.path))
                found = found.loaded_if_small() if in_full else found
                found.read(0, 1)
            except OSError as error:
                if not is_lasting(error):
                    raise
                found = error
            yield found
    except OSError as error:
        now = store.stat(file.path)
        if now and now.is_untouched_since(file):
            raise OSError(f"cannot read {file.path}: {error.strerror or error}") from None
        if not now and not any(store.walk(file.path.rpartition("/")[0])):
            raise JobError(f"a worker cannot see {file.path}; all workers must share the inputs") from None
        raise Changed from None
