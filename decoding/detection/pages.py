"""The code pages that the model knows, and a quick way to rule most of them out."""

import codecs
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..charsets import decode_loosely, is_single_byte
from ..ebcdic import is_ebcdic
from .kinds import join_costs
from .languages import languages
from .model import code_points, letter_costs, model

# How far behind the best a page may be, by pairs of bytes, and still get the model's full attention.
_MARGIN, _MARGIN_PER_BYTE = 11.0, 2.5


@cache
def pages() -> list[str]:
    return list(dict.fromkeys(page for language in languages() for page in language.pages))


def is_known(page: str) -> bool:
    return page in pages()


@cache
def mainframe_pages() -> list[str]:
    return list(filter(is_ebcdic, pages()))


@cache
def multi_byte_pages() -> list[str]:
    return [page for page in pages() if not is_single_byte(page)]


def likely_texts(words: bytes, evidence: int) -> dict[str, str]:
    """Return what `words` read as, in each page that extends ASCII and is not plainly wrong.

    `evidence` is the number of their bytes outside ASCII.
    """
    names, tables, by_pair = _single_byte_pages()
    pairs = np.ndarray(len(words) + 1, ">u2", b" %b " % words, strides=(1,))
    rough = np.add.reduce(by_pair.take(pairs, axis=0), axis=0, dtype=np.int32).tolist()
    most = min(rough) + 2 * (_MARGIN + _MARGIN_PER_BYTE * evidence)
    texts = {
        name: codecs.charmap_decode(words, "strict", table)[0]
        for name, table, cost in zip(names, tables, rough, strict=True)
        if cost <= most
    }
    for name in multi_byte_pages():
        text = decode_loosely(words, name)
        if text.count("\ufffd") <= 1 + evidence // 6:
            texts[name] = text
    return texts


@cache
def _single_byte_pages() -> tuple[list[str], list[str], NDArray[np.int8]]:
    """Return their names, their characters, and in half points the cost of each byte after each other."""
    names = [page for page in pages() if page not in (*multi_byte_pages(), *mainframe_pages())]
    tables = [bytes(range(256)).decode(name, "replace") for name in names]
    joins = np.rint(2 * join_costs()[0]).astype(np.int8)
    by_pair = np.empty((256, 256, len(names)), np.int8)
    codes = code_points("".join(tables)).reshape(len(names), 256).T
    kinds, alone = model().characters["kind"][codes], np.rint(2 * letter_costs()[codes]).astype(np.int8)
    after_kind = joins[:, kinds] + alone
    by_pair[:] = 0
    for kind, costs in enumerate(after_kind):
        by_pair += (kinds == kind)[:, None, :] * costs
    return names, tables, by_pair.reshape(0x10000, len(names))
