"""What earlier files say about a new one. A feed is the files whose paths differ only in digits or packing."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ...decoding.columns.schema import column_key, outside_schema
from ...decoding.core.options import Options
from ...decoding.core.results import Account, Doubt
from ..ledger import Ledger
from ..patterns import PACKING
from ..receipts import FileReceipt

_VARYING = re.compile(rf"(?:[.-]\d+)?{PACKING}$|\d+")
_FIRM = 0.99
_REMEMBERED = 5


class _Earlier(NamedTuple):
    name: str
    encoding: str | None
    header: tuple[str, ...]
    written_header: tuple[str, ...]


def firm_encoding(account: Account) -> str | None:
    is_firm = (account.confidence or 0) >= _FIRM and account.dead_bytes <= account.size / 10
    is_firm &= account.decided_by != "feed"  # or a feed would vouch for itself
    return account.encoding if is_firm and account.encoding != "ascii" else None


class Feeds:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def encodings(self, origin: str, but: str | None = None) -> tuple[str, ...]:
        """Return the feed's latest firm verdicts, newest first."""
        earlier = self._by_feed.get(_feed_of(origin), ()) if self._by_feed else ()
        found = (each.encoding for each in earlier[: -2 * _REMEMBERED : -1] if each.name != but)
        return tuple(filter(None, found))[:_REMEMBERED]

    def review(self, files: list[FileReceipt], again: set[str]) -> None:
        """Give files of one source the doubts that only others can raise. None that is read `again` counts twice."""
        earlier = Counter(held.header for name, held in self._ledger.files.items() if held.header and name not in again)
        accounts = (file.accounts[0] for file in files)
        headers = earlier + Counter(tuple(each.header) for each in accounts if each.header and each.records)
        holders: Counter[str] = Counter()
        for header, count in headers.items():
            holders.update(dict.fromkeys(map(column_key, header), count))
        in_all = list(next(iter(earlier), ()))
        for header in earlier:
            in_all = outside_schema(in_all, outside_schema(in_all, header))
        latest: dict[str, list[_Earlier]] = {}
        for file in files:
            origin, (account,), options = file.file.origin, file.accounts, file.file.options
            encoding, is_table = firm_encoding(account), bool(account.header and account.records)
            if not (encoding or is_table):
                continue
            if (key := _feed_of(origin)) not in latest:
                latest[key] = [each for each in self._by_feed.get(key, ()) if each.name not in again]
            feed, found = latest[key], list(_encoding_doubts(encoding, latest[key]))
            if is_table and len(headers) > 1 and all(holders[column_key(name)] == 1 for name in account.header):
                found.append(_stranger(origin))
            elif is_table:
                found += _column_doubts(account, options, feed, in_all)
            account.doubts = account.doubts + found if found else account.doubts
            header = tuple(account.header) if is_table else ()
            feed.append(_Earlier(account.source_file, encoding, header, tuple(account.written_header)))
            del feed[:-_REMEMBERED]

    @cached_property
    def _by_feed(self) -> dict[str, list[_Earlier]]:
        feeds: dict[str, list[_Earlier]] = {}
        for name, held in sorted(self._ledger.files.items(), key=lambda item: (item[1].commit, item[0])):
            if held.encoding or held.header:
                earlier = _Earlier(name, held.encoding, held.header, held.written_header)
                feeds.setdefault(_feed_of(held.origin or name), []).append(earlier)
        return feeds


def _feed_of(origin: str) -> str:
    return _VARYING.sub("", origin)


def _encoding_doubts(encoding: str | None, feed: list[_Earlier]) -> Iterator[Doubt]:
    last = next((each for each in reversed(feed) if each.encoding), None)
    is_motley = len({each.encoding for each in feed if each.encoding}) > 2  # then a change is no news
    if encoding and last and last.encoding != encoding and not is_motley:
        detail = f"Its feed has changed encoding: this file is {encoding}, and {last.name} was {last.encoding}."
        yield Doubt("encoding_changed", detail, {})


def _column_doubts(account: Account, options: Options, feed: list[_Earlier], in_all: list[str]) -> Iterator[Doubt]:
    last = next((each for each in reversed(feed) if each.header), None)
    if gone := outside_schema(last.header if last else in_all, account.header):
        detail = (
            f"It lacks {', '.join(gone)}, which earlier files have. If a column was renamed, a rule's `rename` maps "
            "it back; to fail such a delivery, use --expect-columns."
        )
        yield Doubt("column_gone", detail, {"expect_columns": gone})
    was, now = (list(map(column_key, names)) for names in (last.written_header if last else (), account.written_header))
    if options.columns and last and was and now and was != now:
        detail = f"Its header differs from that of {last.name}, yet --columns names the columns by position."
        yield Doubt("header_changed", detail, {"columns": account.written_header})


def _stranger(origin: str) -> Doubt:
    detail = "It shares no column with the other files. If it has no header, give it --no-header and --columns."
    return Doubt("no_shared_column", detail, {"exclude": origin.rpartition("/")[2]})
