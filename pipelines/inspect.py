"""`utf8-beam inspect`: what detection makes of each file, without writing anything."""

import json
from collections.abc import Iterator
from typing import Any

from ..decoding.archives.expansion import Refusal
from ..decoding.archives.unpack import unpack
from ..decoding.charsets import decode_loosely, unit_size
from ..decoding.detection.verdict import BINARY
from ..decoding.errors import SettingsError
from ..decoding.judge import Judge, lines_beyond_ascii
from ..decoding.options import Options
from ..decoding.sampling import take_sample
from ..decoding.sections import find_sections
from ..decoding.source import Source
from ..storage.matching import match, name_files
from ..storage.stores.base import store_for
from .console import say
from .settings import Settings

_PREVIEW_LINES = 3
_PREVIEW_WIDTH = 100


def inspect(settings: Settings, as_json: bool) -> None:
    if not settings.inputs:
        raise SettingsError("inspect needs at least one INPUT")
    if as_json:
        for line in json.dumps(list(_findings(settings)), indent=2).splitlines():
            say(line)
        return
    for finding in _findings(settings):
        say(finding["source_file"])
        say(f"  {finding['encoding'] or 'not text'}: {finding['evidence']}")
        for line in finding["preview"]:
            say(f"    {line}")
        if finding["runner_up"]:
            say(f"  runner-up: {finding['runner_up']}" + " (too close to call)" * finding["ambiguous"])
            for line in finding["runner_up_preview"]:
                say(f"    {line}")


def _findings(settings: Settings) -> Iterator[dict[str, Any]]:
    entries = match(settings.inputs, allow_empty=settings.allow_empty)
    names = name_files([entry.path for entry in entries], settings.options.language, {})
    for entry in entries:
        name = names[entry.path]
        options = settings.options_for(name)
        try:
            with store_for(entry.path).open(entry) as fetch:
                for source in unpack(Source(name, entry.size, fetch).loaded_if_small(), options.language):
                    if isinstance(source, Refusal):
                        yield _not_text(source.source.name, source.source.size, source.why.detail)
                    else:
                        yield _examine(source, options)
        except OSError as error:
            yield _not_text(name, entry.size, f"it cannot be read ({error.strerror or error})")


def _not_text(name: str, size: int, evidence: str) -> dict[str, Any]:
    return {
        "source_file": name,
        "size": size,
        "encoding": None,
        "decided_by": None,
        "evidence": evidence,
        "runner_up": None,
        "ambiguous": False,
        "preview": [],
        "runner_up_preview": [],
    }


def _examine(source: Source, options: Options) -> dict[str, Any]:
    section = find_sections(source, options)[0]
    verdict, sample = section.verdict, take_sample(source)[0]
    finding = _not_text(source.name, source.size, verdict.evidence)
    if verdict.encoding == BINARY:
        return finding
    if verdict.encoding == "ascii" and verdict.partial:
        verdict = Judge(source, 0, verdict, section.framing, options).late_verdict
        sample = lines_beyond_ascii(source) or sample
    if unit_size(verdict.encoding) > 1:
        shown = sample[:4096]
    else:  # the lines that tell readings apart
        lines = sample.splitlines()
        telling = [line for line in lines if not line.isascii() or b"\x1b" in line]
        shown = b"\n".join((telling or lines)[:_PREVIEW_LINES])
    return finding | {
        "encoding": verdict.label,
        "decided_by": verdict.basis,
        "evidence": verdict.evidence + (f". {source.fault.detail}" if source.fault else ""),
        "runner_up": verdict.runner_up,
        "ambiguous": bool(verdict.rivals),
        "preview": _preview(shown, verdict.encoding),
        "runner_up_preview": _preview(shown, verdict.runner_up) if verdict.runner_up else [],
    }


def _preview(data: bytes, encoding: str) -> list[str]:
    lines = decode_loosely(data, encoding).lstrip("\ufeff").replace("\r\n", "\n").split("\n")
    return [_around_first_accent(line) for line in lines[:_PREVIEW_LINES] if line]


def _around_first_accent(line: str) -> str:
    first = next((at for at, char in enumerate(line) if not char.isascii()), 0)
    start = max(0, min(first - _PREVIEW_WIDTH // 2, len(line) - _PREVIEW_WIDTH))
    return "…" * (start > 0) + line[start : start + _PREVIEW_WIDTH] + "…" * (len(line) > start + _PREVIEW_WIDTH)
