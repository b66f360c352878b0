"""Joins feeds into tables, by what samples of their files hold.

Feeds whose headers share most of their columns are one table, wherever they lie. A feed with no header is a table of
its own, and lines or documents go together if they share a folder or a name. If the files of one feed hold unrelated
things, as `export1.csv` and `export2.csv` may, each is read and placed by itself.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from ...decoding.columns.schema import column_key
from ...storage.stores.base import Entry
from .naming import Feed
from .sampling import Sample, samples_of

_SAMPLES_IN_ALL = 1000  # files, shared among the feeds
_LEAST_SAMPLES, _MOST_SAMPLES = 2, 100  # of one feed
_MOST_READ_ONE_BY_ONE = 1000  # files of a feed whose samples disagree
_LEAST_SHARED_COLUMNS = Fraction(2, 3)  # of the wider header, for two to be one table's
_MOST_ODD_FILES = Fraction(1, 5)  # of a feed's samples, for them to be bad deliveries and no tables of their own
_MIXED_ARCHIVE = "its members hold unrelated things; give it to a table for each, and `exclude` the other members"


class Kind(NamedTuple):
    """What must agree for two files to share a table."""

    format: str
    columns: frozenset[str] = frozenset()
    width: int = 0
    """The number of columns, if there is no header to name them."""

    def fits(self, other: "Kind") -> bool:
        if (self.format, self.width) != (other.format, other.width):
            return False
        shared, most = len(self.columns & other.columns), max(len(self.columns), len(other.columns))
        return shared >= _LEAST_SHARED_COLUMNS * most


@dataclass
class Table:
    kind: Kind
    feeds: list[Feed] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    files_sampled: int = 0
    inputs: list[str] = field(default_factory=list)

    @property
    def files(self) -> list[Entry]:
        return [file for feed in self.feeds for file in feed.files]

    def takes(self, feed: Feed, kind: Kind) -> bool:
        if not self.kind.fits(kind):
            return False
        if kind.columns:
            return True
        own = self.feeds[0].shape
        if kind.width:
            return own == feed.shape
        is_near = own.folder == feed.shape.folder or own.stem == feed.shape.stem
        return is_near and own.extension.lower() == feed.shape.extension.lower()


LeftOut = list[tuple[Feed, str]]
"""Feeds that go to no table, each with the reason."""
_Samples = dict[str, list[Sample]]
"""By the path of their file."""


def group(feeds: Sequence[Feed]) -> tuple[list[Table], LeftOut]:
    tables: list[Table] = []
    left_out: LeftOut = []
    count = min(max(_SAMPLES_IN_ALL // max(1, len(feeds)), _LEAST_SAMPLES), _MOST_SAMPLES)
    for feed, by_file in (part for whole in feeds for part in _uniform_parts(whole, count)):
        samples = _flat(by_file)
        kinds = _kinds(samples)
        if not kinds:
            left_out.append((feed, samples[0].why_not))
        elif not any(map(_is_uniform, filter(_kinds, by_file.values()))):
            left_out.append((feed, _MIXED_ARCHIVE))
        else:
            kind = _usual(kinds) if _mostly_agree(samples) else Kind("lines")  # which suits any text
            table = next((table for table in tables if table.takes(feed, kind)), None)
            if table is None:
                table = Table(kind)
                tables.append(table)
            table.feeds.append(feed)
            table.samples += samples
            table.files_sampled += len(by_file)
    return tables, left_out


def kind_of(sample: Sample) -> Kind | None:
    if sample.format is None:
        return None
    if sample.format != "csv":
        return Kind(sample.format)
    if sample.account.written_header:
        return Kind("csv", frozenset(map(column_key, sample.account.header)))
    return Kind("csv", width=len(sample.account.header))


def _uniform_parts(feed: Feed, count: int) -> Iterator[tuple[Feed, _Samples]]:
    """Yield a feed whole, or file by file if its samples disagree and there are few enough to read them all."""
    by_file = {file.path: samples_of(file) for file in _spread(feed.files, count)}
    if 1 < len(feed.files) <= _MOST_READ_ONE_BY_ONE and not _mostly_agree(_flat(by_file)):
        by_file |= {file.path: samples_of(file) for file in feed.files if file.path not in by_file}
    if len(feed.files) == 1 or len(by_file) < len(feed.files) or _mostly_agree(_flat(by_file)):
        yield feed, by_file
        return
    for file in feed.files:
        yield feed._replace(files=[file], must_list_files=True), {file.path: by_file[file.path]}


def _spread(files: list[Entry], count: int) -> list[Entry]:
    """Choose the first and the last, and others evenly between. Empty ones tell nothing."""
    if len(files) <= count:
        return files
    telling = [file for file in files if file.size] or files
    places = {step * (len(telling) - 1) // (count - 1) for step in range(count)}
    return [telling[at] for at in sorted(places)]


def _flat(by_file: _Samples) -> list[Sample]:
    return [sample for samples in by_file.values() for sample in samples]


def _kinds(samples: list[Sample]) -> list[Kind]:
    return [kind for kind in map(kind_of, samples) if kind]


def _is_uniform(samples: list[Sample]) -> bool:
    kinds = _kinds(samples)
    return all(kinds[0].fits(kind) for kind in kinds)


def _usual(kinds: list[Kind]) -> Kind:
    return Counter(kinds).most_common(1)[0][0]


def _mostly_agree(samples: list[Sample]) -> bool:
    """A few exceptions are bad deliveries of the feed, which a run should report."""
    kinds = _kinds(samples)
    if not kinds:
        return True
    usual = _usual(kinds)
    exceptions = sum(not usual.fits(kind) for kind in kinds)
    return exceptions <= _MOST_ODD_FILES * len(kinds)
