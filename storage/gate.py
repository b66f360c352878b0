"""The gate: which files make an output a failure, for as long as nobody has dealt with them."""

from collections.abc import Collection
from typing import NamedTuple

from ..decoding.core.reasons import Reason
from .inputs.content import BROKEN
from .inputs.rules import Rules
from .ledger import Held, Ledger

OVER_RATIO, MOSTLY_DEAD, MISSING_COLUMN = "over_dead_ratio", "mostly_dead_letters", "missing_column"
_MOST = 0.5


class Failure(NamedTuple):
    source_file: str
    reason: str
    detail: str


def judge(ledger: Ledger, read: Collection[str], troubled: Collection[str]) -> None:
    """Note in the ledger what the gate makes of the files that were just read, or found `troubled`."""
    files, limit = ledger.files, ledger.max_dead_ratio
    if limit >= 1:
        files |= {name: files[name]._replace(is_accepted=True) for name in (*read, *troubled)}
        return
    dead, total = (sum(getattr(files[name], count) for name in read) for count in ("dead_bytes", "input_bytes"))
    # Only the worst are blamed: those without which the run would have passed.
    for name in sorted((name for name in read if _ratio(files[name]) > limit), key=lambda n: -files[n].dead_bytes):
        if dead <= limit * total:
            break
        held = files[name] = files[name]._replace(is_over_ratio=True)
        dead, total = dead - held.dead_bytes, total - held.input_bytes


def pardon_left_out(ledger: Ledger, rules: Rules, left_out: Collection[str]) -> None:
    """A file that the job no longer reads stands against it no more."""
    paths = set(left_out)
    for name, held in ledger.files.items():
        if (held.reasons or held.outage or held.doubts) and (rules.excludes(held.path) or held.path in paths):
            ledger.files[name] = held._replace(is_accepted=True)


def failures(ledger: Ledger) -> list[Failure]:
    """Return what stands against the output. Replayed letters count no more."""
    limit = ledger.max_dead_ratio
    found = ((name, _failure_of(held, limit)) for name, held in ledger.files.items() if not held.is_accepted)
    return sorted(Failure(name, *failure) for name, failure in found if failure and limit < 1)


def status_of(standing: list[Failure]) -> str:
    if any(failure.reason == OVER_RATIO for failure in standing):
        return OVER_RATIO
    return "failed_delivery" if standing else "done"


def _failure_of(held: Held, limit: float) -> tuple[str, str] | None:
    if held.outage:
        what = "cannot be read" if held.outage == Reason.UNREADABLE_FILE else "came back as a cut or corrupt archive"
        return held.outage, f"It {what}. Its earlier rows stay."
    if not held.reasons and not held.doubts:
        return None
    commonest = max(held.reasons, key=held.reasons.__getitem__) if held.reasons else None
    share = f"{_ratio(held):.1%} of its bytes are dead letters ({commonest})"
    if held.is_unread:
        return Reason.UNREADABLE_FILE.value, "It cannot be read."
    if held.is_over_ratio and _ratio(held) > limit:
        return OVER_RATIO, f"{share}, which put its run over --max-dead-ratio {limit}."
    if broken := next((reason for reason in BROKEN if reason in (held.reasons or ())), None):
        return broken.value, "It is a cut or corrupt archive, so rows may be missing."
    if _ratio(held) > max(_MOST, limit):
        return MOSTLY_DEAD, f"{share}."
    letters = sum((held.reasons or {}).values())
    if letters > max(_MOST, limit) * (letters + held.records):
        return MOSTLY_DEAD, f"{letters:,} of its {letters + held.records:,} rows are dead letters ({commonest})."
    return (MISSING_COLUMN, "It lacks a column that --expect-columns names.") if MISSING_COLUMN in held.doubts else None


def _ratio(held: Held) -> float:
    return held.dead_bytes / held.input_bytes if held.input_bytes else 0.0
