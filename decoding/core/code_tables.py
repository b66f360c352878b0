"""The code pages that Python lacks, as tables. `make model` builds code_tables.npz from ICU and glibc."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

PATH = Path(__file__).with_name("code_tables.npz")
UNASSIGNED = "\ufffe"
"""What Python's charmap codec takes for a byte that has no character."""


@cache
def code_arrays(page: str) -> NDArray[np.int64]:
    """Return three rows: each code's bytes as one number, its character, and a combining mark after that or 0."""
    with np.load(PATH) as stored:
        columns: NDArray[np.int64] = stored[page].cumsum(axis=1)  # differences compress far better
    return columns


@cache
def texts_by_code(page: str) -> dict[bytes, str]:
    return {
        code.to_bytes(4).lstrip(b"\x00") or b"\x00": chr(char) + (chr(mark) if mark else "")
        for code, char, mark in code_arrays(page).T.tolist()
    }


@cache
def single_bytes(page: str) -> str:
    """Return the character of each byte, or UNASSIGNED."""
    codes, chars, _ = code_arrays(page)[:, :0x100].tolist()
    by_byte = dict(zip(codes, map(chr, chars), strict=True))
    return "".join(by_byte.get(byte, UNASSIGNED) for byte in range(0x100))


def encode_each(page: str, text: str, errors: str) -> list[bytes]:
    """Return the code of each character."""
    codes, found = _codes_by_text(page), []
    for at, char in enumerate(text):
        if char in codes:
            found.append(codes[char])
        elif errors == "replace":
            found.append(codes["?"])
        elif errors != "ignore":
            raise UnicodeEncodeError(page, text, at, at + 1, "not in this code page")
    return found


@cache
def _codes_by_text(page: str) -> dict[str, bytes]:
    """Of several codes for one character, the shortest is the usual one."""
    return {text: code for code, text in reversed(texts_by_code(page).items())}
