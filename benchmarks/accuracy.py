"""Scores utf8-beam, charset-normalizer and chardet by the text that each makes of labelled files."""

import argparse
import json
import re
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import chardet
import charset_normalizer
from utf8_beam.decoding.options import Options
from utf8_beam.decoding.read import read_file
from utf8_beam.decoding.results import DeadLetter, Records
from utf8_beam.decoding.source import Source

from .exports import make_exports

Labelled = tuple[bytes, str | None]
"""A file and its encoding, or None if it is binary."""
Answer = tuple[list[str], bool]
"""The text written, and whether anything was held back."""

_FRAMING = re.compile("[\r\n\x00\x1a\ufeff]")


def ours(data: bytes) -> Answer:
    items = list(read_file(Source.of("file", data), Options(percent="off")))
    texts = [text for item in items if isinstance(item, Records) for text in item.columns["text"].to_pylist()]
    return texts, any(isinstance(item, DeadLetter) for item in items)


def by_charset_normalizer(data: bytes) -> Answer:
    best = charset_normalizer.from_bytes(data).best()
    return ([], True) if best is None else ([str(best)], False)


def by_chardet(data: bytes) -> Answer:
    try:
        encoding = chardet.detect(data)["encoding"]
        return ([data.decode(encoding)], False) if encoding else ([], True)
    except (UnicodeDecodeError, LookupError):
        return [], True


def vendor_twins() -> dict[int, str]:
    """Map punctuation on which a standard and its Windows superset differ, so that either counts as right."""
    twins = {}
    for standard, windows in [("shift_jis", "cp932"), ("gb2312", "gb18030"), ("big5", "cp950")]:
        for code in range(0x8140, 0xA400):
            one, other = (code.to_bytes(2).decode(codec, "ignore") for codec in (standard, windows))
            if len(one) == len(other) == 1 and one != other and unicodedata.category(one) != "Lo":
                twins[ord(one)] = other
    return {code: twins.get(ord(char), char) for code, char in twins.items()}


def score(files: list[Labelled], tool: Callable[[bytes], Answer]) -> str:
    twins, outcomes = vendor_twins(), Counter[str]()
    for data, encoding in files:
        texts, held_back = tool(data)
        if encoding is None:
            outcomes["wrong" if texts else "right"] += 1
            continue
        truth, *texts = (_FRAMING.sub("", text).translate(twins) for text in [data.decode(encoding), *texts])
        if held_back:
            outcomes["refused" if all(text in truth for text in texts) else "wrong"] += 1
        else:
            outcomes["right" if "".join(texts) == truth else "wrong"] += 1
    return " / ".join(f"{100 * outcomes[name] / len(files):.1f}" for name in ("right", "wrong", "refused"))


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
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103, 104, 105])
    parser.add_argument("--corpus", type=Path, nargs="+", default=[], help="folders that have a manifest.jsonl")
    given = parser.parse_args()
    sets = {"Exports": [file for seed in given.seeds for file in exports(seed)], "Prose": list(prose())}
    sets |= {folder.name: list(corpus(folder)) for folder in given.corpus}
    print("Percent right / silently wrong / refused\n\n| Set | Files | utf8-beam | charset-normalizer | chardet |")
    for name, files in sets.items():
        scores = (score(files, tool) for tool in (ours, by_charset_normalizer, by_chardet))
        print(f"| {name} | {len(files):,} | {' | '.join(scores)} |", flush=True)


if __name__ == "__main__":
    main()
