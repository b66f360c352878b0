"""What a file holds, whatever its name or packing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from xxhash import xxh3_128_intdigest

from ...decoding.archives.expansion import Refusal
from ...decoding.core.options import Options
from ...decoding.core.reasons import Reason
from ...decoding.core.results import Account
from ...decoding.core.source import Retracted, Source
from ...decoding.reading.digest import HEAD_BYTES, digest_of, head_of, prefix_digests
from ...decoding.reading.pieces import MemberOptions
from ...decoding.reading.read import sources_in

BROKEN = (Reason.TRUNCATED_ARCHIVE, Reason.CORRUPT_ARCHIVE)
_LINE_ENDS = (b"\n", b"\r", b"\x15", b"\x25")  # the last two are EBCDIC's

SizesByHead = Mapping[int | None, Sequence[int]]
"""The contents to look out for."""


class Content(NamedTuple):
    """Of the unpacked bytes. An archive with one member has that member's content."""

    size: int
    digest: int
    head: int | None
    """None for an archive with several members."""

    @classmethod
    def of(cls, accounts: Sequence[Account]) -> Self:
        return cls.joined([cls(account.size, account.digest, account.head) for account in accounts])

    @classmethod
    def joined(cls, members: Sequence[Self]) -> Self:
        if len(members) == 1:
            return members[0]
        digests = repr(sorted(member.digest for member in members)).encode()
        return cls(sum(member.size for member in members), xxh3_128_intdigest(digests), None)


@dataclass
class Survey:
    """A look at a file that may hold known content, before it is read."""

    size: int = 0
    """Unpacked."""
    heads: set[int] = field(default_factory=set)
    starts_with: dict[Content, bool] = field(default_factory=dict)
    """The contents that it may be, or have grown from, each with whether that ends at a line end."""
    content: Content | None = None
    """Only if there was a reason to read it all."""
    stored_head: int | None = None
    outage: str | None = None


def survey(file: Source, options: Options, members: MemberOptions, wanted: SizesByHead, in_full: bool) -> Survey:
    """A plain file whose start is new costs one small read."""
    found = Survey(stored_head=head_of(file.read(0, HEAD_BYTES)))
    contents: list[Content] = []
    for unpacked, _ in sources_in(file, options, members):
        source = unpacked.source if isinstance(unpacked, Refusal) else unpacked
        fault = unpacked.why if isinstance(unpacked, Refusal) else source.fault
        if fault and fault.reason in BROKEN:
            found.outage = str(fault.reason)
        start = source.read(0, HEAD_BYTES)
        digests = {}
        if not contents:
            found.heads = {head_of(start[: 1 << power]) for power in range(len(start).bit_length())}
            if file.retractable and not found.heads.isdisjoint(wanted):
                raise Retracted  # known content is believed only once its packing has passed its check
            sizes = {(head, size) for head in found.heads for size in wanted.get(head, ()) if size <= source.size}
            digests = dict(prefix_digests(source, {size for _, size in sizes}))
            found.starts_with = {Content(size, digests[size], head): _is_line_end(source, size) for head, size in sizes}
        if source.name == file.name and not (fault or in_full or source.size in digests):
            found.size = source.size
            return found
        if file.retractable and None not in wanted:
            return found  # it starts like nothing known, and no archive of several members is astray
        digest = digests[source.size] if source.size in digests else digest_of(source)
        unread = source.fault.unread if source.fault else 0
        contents.append(Content(source.size + unread, digest, head_of(start) if start else 0))
    found.content = Content.joined(contents)
    found.size = found.content.size
    if len(contents) > 1:
        found.heads, found.starts_with = set(), {}
    return found


def _is_line_end(source: Source, offset: int) -> bool:
    before, after = source.read(max(0, offset - 4), min(4, offset)), source.read(offset, 4)
    return before.rstrip(b"\x00").endswith(_LINE_ENDS) or after.lstrip(b"\x00").startswith(_LINE_ENDS)
