"""Registers the encodings that Python lacks, as codecs for `bytes.decode` and `str.encode`, not in `open`."""

import codecs
from collections.abc import Callable
from functools import partial
from typing import Any

from .code_tables import single_bytes
from .ebcdic import NATIONAL_PAGES, national_table
from .euc import EUC_PAGES, decode_euc, decode_iso_2022_cn, encode_euc
from .host import HOST_PAGES, decode_host, encode_host

SINGLE_BYTE_PAGES = ("cp290", "cp870", "cp1025", "viscii", "tcvn", "georgian_ps", *NATIONAL_PAGES)
MULTI_BYTE_PAGES = (*HOST_PAGES, *EUC_PAGES, "iso2022_cn")


def _find_codec(name: str) -> codecs.CodecInfo | None:
    if name in SINGLE_BYTE_PAGES:
        return _charmap_codec(name, national_table(name) if name in NATIONAL_PAGES else single_bytes(name))
    if name in HOST_PAGES:
        return _codec(name, partial(encode_host, name), partial(decode_host, name))
    if name in EUC_PAGES:
        return _codec(name, partial(encode_euc, name), partial(decode_euc, name))
    if name == "iso2022_cn":  # only line ends and delimiters are ever encoded
        return _codec(name, lambda text, errors: text.encode("ascii", errors), decode_iso_2022_cn)
    return None


def _charmap_codec(name: str, table: str) -> codecs.CodecInfo:
    inverse = codecs.charmap_build(table)
    return codecs.CodecInfo(
        lambda text, errors="strict": codecs.charmap_encode(text, errors, inverse),
        lambda data, errors="strict": codecs.charmap_decode(data, errors, table),
        name=name,
    )


def _codec(name: str, encode: Callable[[str, str], bytes], decode: Callable[[bytes, str], str]) -> codecs.CodecInfo:
    def encode_all(text: str, errors: str = "strict") -> tuple[bytes, int]:
        return encode(text, errors), len(text)

    def decode_all(data: Any, errors: str = "strict") -> tuple[str, int]:
        return decode(bytes(data), errors), len(data)

    return codecs.CodecInfo(encode_all, decode_all, name=name)


codecs.register(_find_codec)
