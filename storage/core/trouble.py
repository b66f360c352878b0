"""Tells an error in one line."""

import re

_PREAMBLE = re.compile(r"^(?:[\w.]+(?:Error|Part): |\[[Ee]rrno \d+\] |Error writing bytes to file\. Detail: )+")


def describe(error: BaseException) -> str:
    """Return the telling line of an error; a runner's message may be a whole stack trace."""
    if isinstance(error, OSError) and error.strerror:
        return _PREAMBLE.sub("", error.strerror) + (f": {error.filename}" if error.filename else "")
    lines = [line.strip() for line in str(error).splitlines() if line.strip() and not line.startswith(("\t", " "))]
    line = (lines[-1] if lines else type(error).__name__).partition(" [while running")[0]
    return _PREAMBLE.sub("", line)


def may_pass(error: BaseException) -> bool:
    """Tell whether the same work may succeed if it is tried again: storage failed, or memory ran out."""
    is_lasting = isinstance(error, PermissionError | FileNotFoundError | NotADirectoryError)
    return isinstance(error, OSError | MemoryError) and not is_lasting
