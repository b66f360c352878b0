"""report.html: one small page that says whether a run went well, and what to do if not."""

import glob
import shlex
from pathlib import Path
from typing import Any

import jinja2

from ..decoding.letters import REPLAYABLE
from ..decoding.terminal import printable
from .examples import EXAMPLES_PER_REASON, Example

_CHART_BARS = 12


def render_report(summary: dict[str, Any], examples: list[Example]) -> str:
    environment = jinja2.Environment(autoescape=True, finalize=_shown, trim_blocks=True, lstrip_blocks=True)
    environment.filters["number"] = "{:,}".format
    template = environment.from_string(Path(__file__).with_name("report.html").read_text("utf-8"))
    groups = []
    for reason, count in summary["dead_letters_by_reason"].items():
        shown = [each for each in examples if each.letter.reason == reason]
        shown = sorted(shown, key=lambda each: (each.letter.source_file, each.letter.source_offset))
        command = _replay_command(summary["output"], shown[0]) if shown else None
        groups.append({"reason": reason, "count": count, "examples": shown[:EXAMPLES_PER_REASON], "command": command})
    encodings = list(summary["encodings"].items())
    if rest := encodings[_CHART_BARS:]:
        encodings[_CHART_BARS:] = [(f"{len(rest)} others", sum(count for _, count in rest))]
    return template.render(summary=summary, groups=groups, encodings=encodings, hex_rows=_hex_rows)


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) else value


def _hex_rows(example: Example) -> list[tuple[int, list[tuple[str, str, bool]]]]:
    """Return each row's offset in the source, and each of its bytes as hex, as ASCII, and if it is bad."""
    raw = example.letter.raw
    cells = [(f"{byte:02X}", chr(byte) if 32 <= byte < 127 else "·", at in example.bad) for at, byte in enumerate(raw)]
    start = example.letter.source_offset + example.skipped
    return [(start + at, cells[at : at + 16]) for at in range(0, len(cells), 16)]


def _replay_command(output: str, example: Example) -> str | None:
    """Return a command that is safe to paste into a POSIX shell."""
    letter = example.letter
    if letter.reason not in REPLAYABLE or not output.isprintable():
        return None
    pattern = "".join(char if char.isprintable() else "?" for char in glob.escape(letter.source_file))
    flag = "--percent-charset" if letter.reason == "invalid_escape" else "--encoding"
    # Only a tie has a candidate worth proposing: a code page would make mojibake of a cut UTF-8 line.
    name = letter.source_encoding if letter.reason == "ambiguous_encoding" else None
    words = ["utf8-beam", "replay", output, "--reason", letter.reason, f"--source={pattern}", flag, name or "NAME"]
    return shlex.join(words)
