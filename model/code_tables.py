"""Writes the tables of the code pages that Python lacks, by asking a converter for the text of every code.

IBM's host pages come from ICU's `uconv` (Unicode License), which has IBM's own tables, and the others from the GNU C
Library's `iconv` (LGPL-2.1-or-later). Only the mappings are taken. `decoding/core/code_tables.py` reads the result.
"""

import ctypes
import subprocess
from itertools import product

import numpy as np
from utf8_beam.decoding.core.code_tables import PATH

_HOST_SINGLE_BYTE = (290, 870, 1025)
_HOST_DOUBLE_BYTE = (930, 933, 935, 937, 939, 1388, 1390, 1399)
_BYTES = [bytes([byte]) for byte in range(0x100)]
_HOST_PAIRS = [bytes(pair) for pair in product(range(0x40, 0xFF), repeat=2)]
_EUC_BYTES = _BYTES[0xA1:0xFF]
_EUC_PAIRS = [lead + trail for lead, trail in product(_EUC_BYTES, repeat=2)]
_CNS_PLANES = [b"\x8e" + plane for plane in _EUC_BYTES[:16]]
_HOST_LF = b"\x25"
_LONGEST_TEXT_BYTES = 8  # two characters of UTF-8

Table = dict[bytes, str]


def _from_icu(number: int) -> Table:
    """Give each code a line of its own, which comes out empty if the code is unassigned."""
    written = {byte: byte for byte in _BYTES if byte != _HOST_LF}
    if number in _HOST_DOUBLE_BYTE:
        del written[b"\x0e"], written[b"\x0f"]
        written |= {pair: b"\x0e" + pair + b"\x0f" for pair in _HOST_PAIRS}
    command = ["uconv", "--from-callback", "skip", "-f", f"ibm-{number}", "-t", "utf-8"]
    converted = subprocess.run(command, input=_HOST_LF.join(written.values()), capture_output=True, check=True)
    texts = converted.stdout.decode().split("\n")
    return {code: text for code, text in zip(written, texts, strict=True) if text} | {_HOST_LF: "\n"}


def from_glibc(name: str, codes: list[bytes]) -> Table:
    """Call the library, since the `iconv` command would skip a bad byte and read the rest of its code as another."""
    libc = ctypes.CDLL("libc.so.6")
    libc.iconv_open.restype = ctypes.c_void_p
    converter = ctypes.c_void_p(libc.iconv_open(b"utf-8", name.encode()))
    table = {}
    for code in codes:
        written = ctypes.create_string_buffer(_LONGEST_TEXT_BYTES)
        source, target = ctypes.c_char_p(code), ctypes.c_void_p(ctypes.addressof(written))
        unread, room = ctypes.c_size_t(len(code)), ctypes.c_size_t(len(written))
        libc.iconv(converter, *map(ctypes.byref, (source, unread, target, room)))
        libc.iconv(converter, None, None, ctypes.byref(target), ctypes.byref(room))  # TCVN waits for a tone mark
        if not unread.value:
            table[code] = written.raw[: len(written) - room.value].decode()
    libc.iconv_close(converter)
    return table


def _euc_codes(prefixes: list[bytes]) -> list[bytes]:
    return [*_BYTES[:0x80], *(prefix + pair for prefix in [b"", *prefixes] for pair in _EUC_PAIRS)]


def main() -> None:
    tables = {f"cp{number}": _from_icu(number) for number in (*_HOST_SINGLE_BYTE, *_HOST_DOUBLE_BYTE)}
    tables |= {name.replace("-", "_"): from_glibc(name, _BYTES) for name in ("viscii", "tcvn", "georgian-ps")}
    tables["eucjp_ms"] = from_glibc("euc-jp-ms", _euc_codes([b"\x8f"]) + [b"\x8e" + kana for kana in _EUC_BYTES])
    tables["euc_tw"] = from_glibc("euc-tw", _euc_codes(_CNS_PLANES))
    arrays = {}
    for name, table in tables.items():
        rows = sorted((int.from_bytes(code), *map(ord, text.ljust(2, "\0"))) for code, text in table.items())
        arrays[name] = np.diff(np.array(rows, np.int64), axis=0, prepend=0).T.copy()
    np.savez_compressed(PATH, allow_pickle=False, **arrays)
    print(f"{PATH}: {len(tables)} pages, {sum(map(len, tables.values())):,} codes, {PATH.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
