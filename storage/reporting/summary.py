"""The content of summary.json."""

import heapq
from collections import Counter
from datetime import UTC, datetime
from typing import Any

from ...decoding.core.results import Account
from .. import folder, gate
from ..changes.intake import Intake
from ..ledger import Held, Ledger
from ..revision import Revision
from .notes import notes_on

LISTED = 50  # the most names in any list, so that the summary stays small; files/ has them all
_WORRYING_FLAGS = ("damaged", "uncertain_encoding")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def summarize(revision: Revision, intake: Intake, command: str, started: str) -> dict[str, Any]:
    run, ledger = revision.run, revision.ledger
    standing, repeats = gate.failures(ledger), _repeats(ledger, intake.read)
    superseded = +revision.superseded
    dropped = sum(held.records for held in revision.old.files.values()) if revision.overwrite else 0
    summary = {
        "format_version": folder.FORMAT_VERSION,
        "command": command,
        "run": run.id,
        "commit": run.number,
        "status": gate.status_of(standing),
        "started": started,
        "finished": now(),
        "output": run.output,
        "files": {"read": len(intake.read), "unchanged": intake.unchanged, "deferred": len(intake.deferred)},
        **_what_was_read(intake.accounts),
        "max_dead_ratio": ledger.max_dead_ratio,
        "rows_removed": superseded.total() + dropped,
        "superseded": dict(superseded.most_common(LISTED)),
        "letters_superseded": revision.superseded_letters,
        "deferred": intake.deferred[:LISTED],
        "files_moved": intake.moved,
        "files_left_out": len(intake.left_out),
        "left_out": intake.left_out[:LISTED],
        "files_repeating": len(repeats),
        "repeats": dict(repeats[:LISTED]),
        "rules_matched": intake.rules,
        "files_failing": len(standing),
        "failures": [failure._asdict() for failure in standing[:LISTED]],
        "outstanding": _outstanding(ledger, set(intake.read)),
    }
    return summary | {"notes": notes_on(summary, intake, ledger)}


def _what_was_read(accounts: list[Account]) -> dict[str, Any]:
    reasons, flags, framing = (_total(accounts, counter) for counter in ("reasons", "flags", "framing"))
    size, dead_bytes = sum(account.size for account in accounts), sum(account.dead_bytes for account in accounts)
    troubled = list(filter(_needs_a_look, accounts))
    worst = heapq.nlargest(
        LISTED, troubled, key=lambda each: (each.dead_bytes, len(each.doubts), each.flags["damaged"])
    )
    byte_counts = {
        "input": size,
        "records": sum(account.record_bytes for account in accounts),
        "dead_letters": dead_bytes,
        "framing": framing.total(),
        "framing_by_kind": dict(framing.most_common()),
    }
    return {
        "sources": len(accounts),
        "encodings": dict(Counter(account.encoding or "not text" for account in accounts).most_common()),
        "records": sum(account.records for account in accounts),
        "text_flags": dict(flags.most_common()),
        "dead_letters": reasons.total(),
        "dead_letters_by_reason": dict(reasons.most_common()),
        "bytes": byte_counts if all(account.is_measured for account in accounts) else None,
        "dead_ratio": dead_bytes / size if size else 0.0,
        "extra_columns": sorted({name for account in accounts for name in account.extra_columns})[:LISTED],
        "sources_needing_a_look": len(troubled),
        "needs_a_look": list(map(_trouble, worst)),
    }


def _total(accounts: list[Account], counter: str) -> Counter[str]:
    total: Counter[str] = Counter()
    for account in accounts:
        for key, count in getattr(account, counter).items():
            total[key] += count
    return +total


def _needs_a_look(account: Account) -> bool:
    is_flagged = account.flags and any(map(account.flags.get, _WORRYING_FLAGS))
    return bool(account.reasons or account.extra_columns or account.doubts or is_flagged)


def _trouble(account: Account) -> dict[str, Any]:
    return {
        "source_file": account.source_file,
        "encoding": account.encoding,
        "confidence": account.confidence,
        "runner_up": account.runner_up,
        "records": account.records,
        "dead_letters_by_reason": dict(account.reasons),
        "damaged": account.flags["damaged"],
        "short_rows": account.flags["short_row"],
        "uncertain": account.flags["uncertain_encoding"],
        "extra_columns": len(account.extra_columns),
        "doubts": [doubt._asdict() | {"readings": dict(doubt.readings)} for doubt in account.doubts],
    }


def _repeats(ledger: Ledger, read: list[str]) -> list[tuple[str, str]]:
    """Return the files just read whose content another has too, each with the first that has it."""
    first: dict[object, str] = {}
    for name, held in ledger.files.items() if read else ():
        if held.content and held.has_rows:
            first.setdefault(held.content, name)
    return [(name, other) for name in read if (other := first.get(ledger.files[name].content, name)) != name]


def _outstanding(ledger: Ledger, read: set[str]) -> dict[str, Any]:
    """Describe the whole output, and list its troubled files from earlier commits."""
    troubled = {name: held for name, held in ledger.files.items() if held.reasons or held.doubts}
    reasons: Counter[str] = Counter()
    for held in troubled.values():
        reasons.update(held.reasons)
    earlier = heapq.nlargest(LISTED, troubled.keys() - read, key=lambda name: (troubled[name].commit, name))
    return {
        "files": len(ledger.files),
        "records": sum(held.records for held in ledger.files.values()),
        "dead_letters": reasons.total(),
        "dead_letters_by_reason": dict(reasons.most_common()),
        "files_needing_a_look": len(troubled),
        "from_earlier_commits": [_earlier_trouble(name, troubled[name]) for name in earlier],
    }


def _earlier_trouble(name: str, held: Held) -> dict[str, Any]:
    reasons = held.reasons or {}
    return {"source_file": name, "commit": held.commit, "dead_letters_by_reason": reasons, "doubts": held.doubts}
