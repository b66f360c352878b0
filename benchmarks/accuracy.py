"""Scores utf8-beam and other detectors by the text that each makes of labelled files."""

import argparse
import json
import re
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import chardet
import chardetng_py
import charset_normalizer
import django
from utf8_beam.decoding.core.labels import codec_name
from utf8_beam.decoding.core.options import Options
from utf8_beam.decoding.core.results import Account, Records
from utf8_beam.decoding.core.source import Source
from utf8_beam.decoding.reading.read import read_file

from .catalogues import tables, translations
from .exports import make_exports

Labelled = tuple[bytes, str | None]
"""A file and its encoding, or None if it is binary."""

_FRAMING = re.compile("[\r\n\x00\x1a\ufeff]")
_BANDS = (0.999, 0.99, 0.97, 0.9, 0.75, 0.0)


class Answer(NamedTuple):
    texts: list[str]
    is_held_back: bool = False
    is_flagged: bool = False


def ours(data: bytes) -> Answer:
    texts, account = _read(data, None)
    return Answer(texts, bool(account.dead_bytes), account.flags["uncertain_encoding"] > 0)


@cache
def _read(data: bytes, encoding: str | None) -> tuple[list[str], Account]:
    *outputs, account = read_file(Source.of("file", data), Options(percent="off", encoding=encoding))
    assert isinstance(account, Account)
    return [text for each in outputs if isinstance(each, Records) for text in each.columns["text"].to_pylist()], account


def by_charset_normalizer(data: bytes) -> Answer:
    best = charset_normalizer.from_bytes(data).best()
    return Answer([], True) if best is None else Answer([str(best)])


def by_chardet(data: bytes) -> Answer:
    return _decoded(data, chardet.detect(data)["encoding"])


def by_chardetng(data: bytes) -> Answer:
    """It leaves the BOM to its caller, and names encodings as browsers do."""
    marked = (name for name in ("utf-32", "utf-16") if data.startswith("".encode(name)))
    return _decoded(data, next(marked, None) or codec_name(chardetng_py.detect(data, allow_utf8=True)))


def _decoded(data: bytes, encoding: str | None) -> Answer:
    try:
        return Answer([data.decode(encoding)]) if encoding else Answer([], True)
    except (UnicodeDecodeError, LookupError):
        return Answer([], True)


@cache
def vendor_twins() -> dict[int, str]:
    """Map punctuation on which a standard and its Windows superset differ, so that either counts as right."""
    twins = {}
    for standard, windows in [("shift_jis", "cp932"), ("gb2312", "gb18030"), ("big5", "cp950")]:
        for code in range(0x8140, 0xA400):
            one, other = (code.to_bytes(2).decode(codec, "ignore") for codec in (standard, windows))
            if len(one) == len(other) == 1 and one != other and unicodedata.category(one) != "Lo":
                twins[ord(one)] = other
    return {code: twins.get(ord(char), char) for code, char in twins.items()}


def outcome(file: Labelled, answer: Answer) -> str:
    data, encoding = file
    if encoding is None:
        return "wrong" if answer.texts else "right"
    truth, *texts = (
        _FRAMING.sub("", text).translate(vendor_twins()) for text in [data.decode(encoding), *answer.texts]
    )
    if answer.is_held_back:
        return "held" if all(text in truth for text in texts) else "wrong"
    return "right" if "".join(texts) == truth else "wrong"


def score(files: list[Labelled], tool: Callable[[bytes], Answer]) -> str:
    counts = Counter((outcome(file, answer := tool(file[0])), answer.is_flagged) for file in files)
    shares = [counts["right", False] + counts["right", True], counts["wrong", False]]
    if tool is ours:
        shares += [counts["wrong", True], counts["held", False] + counts["held", True], counts["right", True]]
    return " / ".join(f"{100 * share / len(files):.1f}" for share in shares)


def calibration(files: list[Labelled]) -> Iterator[str]:
    """Yield rows that compare the stated probability with how often the likeliest encoding gave the true text."""
    bands: dict[float, list[tuple[float, bool]]] = {band: [] for band in _BANDS}
    for file in files:
        account = _read(file[0], None)[1]
        if account.decided_by == "statistics" and account.confidence and "," not in str(account.encoding):
            is_right = outcome(file, Answer(_read(file[0], account.encoding)[0])) == "right"
            bands[next(band for band in _BANDS if account.confidence >= band)].append((account.confidence, is_right))
    for band, found in bands.items():
        stated, true = (100 * sum(each[at] for each in found) / (len(found) or 1) for at in (0, 1))
        yield f"| {100 * band:g}% or more | {len(found):,} | {stated:.2f}% | {true:.2f}% |"


def corpus(folder: Path) -> Iterator[Labelled]:
    for entry in map(json.loads, (folder / "manifest.jsonl").read_bytes().splitlines()):
        yield (folder / entry["path"]).read_bytes(), entry["encoding"]


def exports(seed: int) -> Iterator[Labelled]:
    with TemporaryDirectory() as folder:
        make_exports(seed, Path(folder))
        yield from corpus(Path(folder))


def prose() -> Iterator[Labelled]:
    for language in tomllib.loads((Path(__file__).parent.parent / "tests/prose.toml").read_text("utf-8")).values():
        yield from (
            (f"{text}\n".encode(page), page) for page in language["pages"].split() for text in language["texts"]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102])
    parser.add_argument("--corpus", type=Path, nargs="+", default=[], help="folders that have a manifest.jsonl")
    given = parser.parse_args()
    sets = {folder.name: list(corpus(folder)) for folder in given.corpus}
    sets["Django"] = list(tables(translations(Path(django.__file__).parent), given.seeds[0], rounds=2))
    sets |= {"Exports": [file for seed in given.seeds for file in exports(seed)], "Prose": list(prose())}
    print("Percent right / silently wrong; for utf8-beam also / wrong but flagged / held back / right but flagged\n")
    print("| Set | Files | utf8-beam | chardet | charset-normalizer | chardetng |")
    for name, files in sets.items():
        scores = (score(files, tool) for tool in (ours, by_chardet, by_charset_normalizer, by_chardetng))
        print(f"| {name} | {len(files):,} | {' | '.join(scores)} |", flush=True)
    print(
        "\n| Stated | Files | Mean | Right |", *calibration([file for each in sets.values() for file in each]), sep="\n"
    )


if __name__ == "__main__":
    main()
