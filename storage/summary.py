"""The content of summary.json."""

import heapq
from collections import Counter
from datetime import UTC, datetime
from typing import Any

from ..decoding.results import Account
from . import folder
from .commit import Run
from .revision import Intake

LISTED = 50  # the most names in any list, so that the summary stays small; files/ has them all


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def summarize(run: Run, command: str, started: str, intake: Intake, max_dead_ratio: float = 1.0) -> dict[str, Any]:
    accounts = intake.accounts
    reasons, flags, framing = (_total(accounts, counter) for counter in ("reasons", "flags", "framing"))
    size, dead_bytes = sum(account.size for account in accounts), sum(account.dead_bytes for account in accounts)
    is_measured = all(account.is_measured for account in accounts)
    dead_ratio = dead_bytes / size if size else 0.0
    troubled = [account for account in accounts if _needs_a_look(account)]
    worst = heapq.nlargest(LISTED, troubled, key=lambda account: (account.dead_bytes, account.flags["damaged"]))
    byte_counts = {
        "input": size,
        "records": sum(account.record_bytes for account in accounts),
        "dead_letters": dead_bytes,
        "framing": framing.total(),
        "framing_by_kind": dict(framing.most_common()),
    }
    return {
        "format_version": folder.FORMAT_VERSION,
        "command": command,
        "run": run.id,
        "commit": run.number,
        "status": "over_dead_ratio" if dead_ratio > max_dead_ratio else "done",
        "started": started,
        "finished": now(),
        "output": run.output,
        "files": {"read": intake.files, "unchanged": 0, "deferred": len(intake.deferred)},
        "sources": len(accounts),
        "encodings": dict(Counter(account.encoding or "not text" for account in accounts).most_common()),
        "records": sum(account.records for account in accounts),
        "text_flags": dict(flags.most_common()),
        "dead_letters": reasons.total(),
        "dead_letters_by_reason": dict(reasons.most_common()),
        "bytes": byte_counts if is_measured else None,
        "dead_ratio": dead_ratio if is_measured else None,
        "max_dead_ratio": max_dead_ratio,
        "deferred": intake.deferred[:LISTED],
        "extra_columns": sorted({name for account in accounts for name in account.extra_columns})[:LISTED],
        "sources_needing_a_look": len(troubled),
        "needs_a_look": list(map(_trouble, worst)),
        "notes": [],
    }


def _total(accounts: list[Account], counter: str) -> Counter[str]:
    total: Counter[str] = Counter()
    for account in accounts:
        for key, count in getattr(account, counter).items():
            total[key] += count
    return +total


def _needs_a_look(account: Account) -> bool:
    return bool(account.reasons or account.extra_columns or account.flags["damaged"] or account.flags["short_row"])


def _trouble(account: Account) -> dict[str, Any]:
    return {
        "source_file": account.source_file,
        "encoding": account.encoding,
        "runner_up": account.runner_up,
        "records": account.records,
        "dead_letters_by_reason": dict(account.reasons),
        "damaged": account.flags["damaged"],
        "short_rows": account.flags["short_row"],
        "extra_columns": len(account.extra_columns),
    }
