"""Makes file names in legacy encodings readable."""

from ..core.charsets import try_decode
from .detect import detect_lines
from .ranking import Hints


def readable_names(names: list[bytes], languages: tuple[str, ...] = ()) -> list[str]:
    """Decode names that were written together. Bytes that do not decode become \\xNN."""
    steps = {step for name in names for step in name.split(b"/") if try_decode(step, "utf-8") is None}
    if not steps:
        return [name.decode() for name in names]
    encoding = detect_lines(b"\n".join(sorted(steps)), Hints(languages)).encoding
    decoded = {step: try_decode(step, encoding) or step.decode("utf-8", "backslashreplace") for step in steps}
    return ["/".join(decoded.get(step) or step.decode() for step in name.split(b"/")) for name in names]
