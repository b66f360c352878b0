"""Reads one input file, and makes sure that what was read is the file that was listed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from ...decoding.columns.schema import fit, outside_schema
from ...decoding.core.errors import JobError, Rejected
from ...decoding.core.options import Options
from ...decoding.core.reasons import Reason
from ...decoding.core.results import Account, DeadLetter, Item, Records, Result
from ...decoding.core.source import Retracted, Source
from ...decoding.reading.digest import HEAD_BYTES, LEAF_BYTES, digest_of, head_of
from ...decoding.reading.pieces import Piece, whole_records_end
from ...decoding.reading.read import read_piece
from ..receipts import FileReceipt, Input, Outcome
from ..stores import open_each
from ..stores.base import UNLISTABLE, Opening, Store, is_lasting, scheme_of
from .content import SizesByHead, Survey, survey
from .mending import mend_again


class _Changed(Exception):
    """A file is no longer as it was listed."""


def read_inputs(files: Sequence[Input], piece: Piece | None, columns: Sequence[str]) -> Iterator[Result | FileReceipt]:
    """Yield each file's rows, fitted to `columns` if it is a table, and then its receipt.

    Unless the receipt's outcome is READ, the rows before it must be thrown away.
    """
    for file, (store, opening) in zip(files, open_each(file.entry for file in files), strict=True):
        receipt = FileReceipt(file, piece.start if piece else 0, piece.stop if piece else file.entry.size)
        try:
            with _opened(store, opening, file, in_full=not piece) as source:
                items = _read(source, piece, receipt) if isinstance(source, Source) else _unreadable(file, source)
                for item in _fitted(items, columns) if file.options.kind.is_table else items:
                    if isinstance(item, Account):
                        receipt.accounts.append(item)
                    else:
                        yield item
            if isinstance(source, Source) and not store.pins_reads:
                _check_after(store, receipt)
        except _Changed:
            receipt.outcome = Outcome.DEFERRED
        except Retracted:
            receipt.outcome, receipt.file = Outcome.READ_AGAIN, file._replace(is_retractable=False)
        yield receipt


def survey_inputs(files: Sequence[Input], wanted: SizesByHead) -> Iterator[Survey | None]:
    """Yield None for a file that is changing."""

    def look(file: Input, source: Source | OSError) -> Survey:
        if isinstance(source, OSError):
            return Survey(outage=Reason.UNREADABLE_FILE.value)
        return survey(source, file.options, file.members, wanted, in_full=file.match is not None)

    return look_into(files, look)


def look_into(files: Sequence[Input], look: Callable[[Input, Source | OSError], Any]) -> Iterator[Any]:
    """Yield what `look` makes of each file, or of the error that makes it unreadable; None if it is changing."""
    for file, (store, opening) in zip(files, open_each(file.entry for file in files), strict=True):
        try:
            with _opened(store, opening, file, in_full=False) as source:
                found = look(file, source)
        except _Changed:
            found = None
        except Retracted:
            (found,) = look_into([file._replace(is_retractable=False)], look)
        yield found


@contextmanager
def _opened(store: Store, opening: Opening, file: Input, in_full: bool) -> Iterator[Source | OSError]:
    """Give the file, or the lasting error that keeps it shut. Any other error says nothing, and is raised."""
    entry = file.entry
    try:
        with ExitStack() as opened:
            found: Source | OSError
            try:
                fetch, is_local = opened.enter_context(opening), not scheme_of(entry.path)
                found = Source(file.name, file.size, fetch, retractable=file.is_retractable, is_local=is_local)
                found = found.loaded_if_small() if in_full else found
                found.read(0, 1)
            except OSError as error:
                if not is_lasting(error):
                    raise
                found = error
            yield found
    except OSError as error:
        now = store.stat(entry.path)
        if now == entry:
            raise OSError(f"cannot read {file.name}: {error.strerror or error}") from None
        if not now and not any(store.walk(entry.path.rpartition("/")[0])):
            raise JobError(f"a worker cannot see {file.name}; all workers must share the inputs") from None
        raise _Changed from None


def _read(source: Source, piece: Piece | None, receipt: FileReceipt) -> Iterator[Item]:
    file = receipt.file

    def members(name: str) -> Options | None:
        receipt.members[name.removeprefix(file.name)] = chosen = file.members(name)
        return chosen

    piece = replace(piece, stop=min(piece.stop, source.size)) if piece else Piece(file.options, 0, source.size, members)
    items = read_piece(source, piece)
    return mend_again(items, file.replays, file.options, file.members) if file.replays else items


def _check_after(store: Store, receipt: FileReceipt) -> None:
    """A file that has only grown stands as it was listed, up to its last whole record."""
    file = receipt.file
    now = store.stat(file.entry.path)
    if now == file.entry:
        return
    if not now or now.version == UNLISTABLE or now.size <= file.entry.size:
        raise _Changed
    with store.open(now) as fetch:
        source = Source(file.name, file.size, fetch)
        end = whole_records_end(source, file.options)
        if end is None or digest_of(source, receipt.start, receipt.stop) != receipt.accounts[0].digest:
            raise _Changed
        if file.head not in (None, head_of(fetch(0, min(HEAD_BYTES, file.entry.size)))):
            raise _Changed
    if end < source.size and receipt.stop + LEAF_BYTES > end:
        if end <= receipt.start:
            raise _Changed
        receipt.outcome, receipt.file = Outcome.READ_AGAIN, file._replace(end=end)


def _unreadable(file: Input, error: OSError) -> Iterator[Item]:
    why = Rejected(Reason.UNREADABLE_FILE, cause=error.strerror or error)
    account = Account(file.name, file.entry.size, evidence=why.detail)
    yield account.count_dead(DeadLetter.of(why, b"", file.name, 0, file.entry.size))
    yield account


def _fitted(items: Iterable[Item], columns: Sequence[str]) -> Iterator[Item]:
    for item in items:
        if isinstance(item, Account) and item.records:
            item.extra_columns = outside_schema(item.header, columns)
        yield fit(item, columns) if isinstance(item, Records) else item
