"""Weighs the evidence in order: BOM, setting, structure, declaration, statistics."""

from dataclasses import replace

from ..charsets import bom_encoding, decode_loosely, is_single_byte, try_decode
from . import structure
from .characters import everyday_alphabets, has_odd_letters, two_byte_characters
from .ranking import SOUND_COST_PER_BYTE, Reading, cost_as, lead, rank, settle, with_proposals
from .utf8 import DAMAGED_SHARE, sort_out, split_by_validity, well_formed_share
from .verdict import BINARY, Verdict
from .wide import likeliest_byte_order, wide_encoding
from .words import MAX_WORD_BYTES, high_bytes, telling_words

HEAD_BYTES = 64 * 1024
_TOO_CLOSE = 0.7  # a lead below this is about two to one, or less
_FIRM_LEAD = 40.0
_ACCIDENT_LEAD = 10.0  # what a legacy reading needs to beat valid UTF-8
_JUNK_COST_PER_BYTE = 9.0


def detect(
    sample: bytes,
    encoding: str | None = None,
    languages: tuple[str, ...] = (),
    partial: bool = False,
) -> Verdict:
    """Judge a file by `sample`: its start, then whole lines from further on if it is `partial`."""
    head = sample[:HEAD_BYTES]
    if marked := bom_encoding(head):
        return Verdict(marked, "bom", f"it starts with the byte order mark of {marked}")
    if kind := structure.file_type(head):
        return Verdict(BINARY, "structure", f"it is {kind}")
    if encoding in ("utf-16", "utf-32"):
        encoding = likeliest_byte_order(head, encoding)
    if encoding:
        return Verdict(encoding, "setting", "the settings name this encoding")
    if wide := wide_encoding(head):
        return Verdict(wide, "structure", f"its code units are everyday characters in {wide}")
    if not head.isascii() and (mainframe := structure.ebcdic(head)):
        return Verdict(mainframe, "structure", "its spaces are EBCDIC's, and chardet chose the code page")
    if structure.looks_binary(structure.without_padding(head)):
        return Verdict(BINARY, "structure", "it is full of control bytes, so it is not text")
    return detect_lines(sample, languages, structure.declared_encoding(head), partial)


def detect_lines(
    sample: bytes, languages: tuple[str, ...] = (), hint: str | None = None, partial: bool = False
) -> Verdict:
    """Judge lines that are known to be 8-bit text. `hint` is an encoding declared for them."""
    if shifting := structure.iso_2022(sample):
        return Verdict(shifting, "structure", "it holds ISO-2022 escape sequences")
    if sample.isascii():
        return Verdict("ascii", "structure", "every byte seen is ASCII", partial=partial)
    if (text := try_decode(sample, "utf-8")) is not None:
        return _judge_valid_utf8(sample, text, languages, hint, partial)

    valid, invalid = split_by_validity(sample)
    words = telling_words(b"\n".join(invalid))
    readings = rank(words, languages, hint) if words else []
    if words and (valid or well_formed_share(words) >= DAMAGED_SHARE):
        valid, invalid = sort_out(valid, invalid, readings[0].encoding)
        words = telling_words(b"\n".join(invalid))
        readings = rank(words, languages, hint) if words else []
    if words:
        readings = with_proposals(readings, words)
    return _judge_both(valid, invalid, words, readings, hint, partial)


def _judge_valid_utf8(sample: bytes, text: str, languages: tuple[str, ...], hint: str | None, partial: bool) -> Verdict:
    if len(high_bytes(sample)) < 200 and (hint or has_odd_letters(text)):
        words = telling_words(sample)
        readings = rank(words, languages, hint)
        best = readings[0]
        is_clean = try_decode(sample, best.encoding) is not None and not is_single_byte(best.encoding)
        if is_clean and best.cost + _ACCIDENT_LEAD < cost_as(words, "utf-8"):
            return replace(_legacy_verdict(readings, sample, hint, partial), runner_up="utf-8")
    familiar = everyday_alphabets() | two_byte_characters(text) if partial else None
    return Verdict("utf-8", "structure", "it is valid UTF-8", familiar=familiar, partial=partial)


def _judge_both(
    utf8_lines: list[bytes], others: list[bytes], words: bytes, readings: list[Reading], hint: str | None, partial: bool
) -> Verdict:
    """Decide whether the lines that are not UTF-8 are legacy text, or only damage."""
    sample = b"\n".join(others)
    evidence = len(high_bytes(words))
    least, limit = (2, SOUND_COST_PER_BYTE) if utf8_lines else (1, _JUNK_COST_PER_BYTE)
    if evidence < least or readings[0].cost > limit * evidence:
        seen = "it is UTF-8 but for some bad lines" if utf8_lines else "no encoding makes text of its odd bytes"
        familiar = everyday_alphabets() if partial else None
        return Verdict("utf-8", "structure", seen, familiar=familiar, partial=partial)
    legacy = replace(_legacy_verdict(readings, sample, hint, partial), mixed=bool(utf8_lines))
    if len(utf8_lines) <= len(others):
        return legacy
    return Verdict(
        "utf-8",
        "structure",
        f"most lines are UTF-8; the others are {legacy.encoding}, where {legacy.evidence}",
        runner_up=legacy.encoding,
        fallback=legacy,
        familiar=frozenset(b"".join(utf8_lines).decode("utf-8", "ignore")) & everyday_alphabets(),
        firm=legacy.firm,
        partial=partial,
    )


def _legacy_verdict(readings: list[Reading], sample: bytes, hint: str | None, partial: bool) -> Verdict:
    best, *others = readings = settle(readings, sample)
    evidence = f"it spells best in {best.encoding}" + f" (language: {best.language})" * bool(best.language)
    if others:
        evidence += f", {lead(readings):.1f} points ahead of {others[0].encoding}"
    if best.backers:
        evidence += f"; backed by {' and '.join(best.backers)}"
    watched = partial and is_single_byte(best.encoding)
    return Verdict(
        best.encoding,
        "declaration" if best.encoding == hint else "statistics",
        f"it declares {hint}, and {evidence}" if best.encoding == hint else evidence,
        runner_up=others[0].encoding if others else None,
        rivals=tuple(other.encoding for other in others if other.cost - best.cost < _TOO_CLOSE),
        familiar=frozenset(decode_loosely(high_bytes(sample), best.encoding)) if watched else None,
        firm=lead(readings) >= _FIRM_LEAD or len(sample) > MAX_WORD_BYTES * 4,
        partial=partial,
    )
