"""Names a table's columns, and fits tables with different headers into one schema."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.arrays import string_parts, with_values
from ..core.options import Options
from ..core.results import COMMIT_COLUMNS, EXTRA_COLUMNS, PROVENANCE_COLUMNS, Doubt, Records
from ..core.unique import COLUMN_FORM, unused_name

MAX_COLUMNS = 10_000  # of a table or an output; more is nearly always one long line of something else, such as JSON
_as_json = json.JSONEncoder(ensure_ascii=False).encode
_NEEDS_ESCAPE = np.isin(np.arange(256), [*range(0x20), *b'"\\'])
_NAMES_SHOWN = 30
_LONGEST_SAFE_BYTES = 120  # older Hive metastores hold 128, and a repeat gains a number


def column_key(name: str) -> str:
    """Names are one name if they differ only in case, padding or Unicode normalization."""
    return unicodedata.normalize("NFC", name.strip().casefold())


def name_columns(header: Sequence[str]) -> list[str]:
    """An empty name becomes column_N. A repeat, or one of our own names, gains _2, _3 and so on."""
    taken = {EXTRA_COLUMNS, *PROVENANCE_COLUMNS, *COMMIT_COLUMNS}
    written = set(map(column_key, header))
    names: list[str] = []
    last_numbers: dict[str, int] = {}

    def is_taken(cell: str, name: str) -> bool:
        """A name that we make up must not be one that a later cell has."""
        return column_key(name) in taken or (name != cell and column_key(name) in written)

    for position, cell in enumerate(map(str.strip, header), 1):
        name = unused_name(cell or f"column_{position}", partial(is_taken, cell), last_numbers, COLUMN_FORM, column_key)
        taken.add(column_key(name))
        names.append(name)
    return names


def final_names(header: Sequence[str], options: Options) -> list[str]:
    """Name the columns under a header, as `columns`, `rename` and `column_names` would have them."""
    renamed = {column_key(old): new for old, new in options.rename}
    given = {column_key(name): name for name in options.columns}
    if _goes_by_position(header, options):
        header = [*options.columns, *header[len(options.columns) :]]
    names = name_columns([given.get(column_key(name), name) for name in header])
    names = [renamed.get(column_key(name), name) for name in names]
    return name_columns(safe_names(names, dict(options.settled_names)) if options.column_names == "safe" else names)


def doubt_about_columns(header: Sequence[str], options: Options) -> Doubt | None:
    """Return a doubt if `columns` could name a header's other columns neither by position nor by name."""
    if not options.columns or _goes_by_position(header, options):
        return None
    names, given = final_names(header, options), declared(options)
    lacking = outside_schema(given, names)
    others = outside_schema(names[: _named_width(header)], given)
    if not lacking or not others:
        return None
    detail = (
        "Its header does not line up with --columns, so the values went by the header's own names. "
        f"It lacks {', '.join(lacking)}, and has {', '.join(others[:_NAMES_SHOWN])}. If a column was renamed, a rule's "
        "`rename` maps it back; to fail such a delivery, use --expect-columns."
    )
    return Doubt("columns_differ", detail, {"columns": list(header)})


def _goes_by_position(header: Sequence[str], options: Options) -> bool:
    """Tell whether `columns` can take the header's place with no value landing under another's name."""
    width = _named_width(header)
    if not width:
        return True
    counts_match = width <= len(options.columns) <= len(header)
    return counts_match and not _moves_a_name(header, options)


def _named_width(header: Sequence[str]) -> int:
    """Return the number of columns, less the unnamed ones that trailing delimiters make."""
    return max((position for position, name in enumerate(header, 1) if name.strip()), default=0)


def _moves_a_name(header: Sequence[str], options: Options) -> bool:
    """Tell whether the header has one of `columns` in another place, as it is written or as it is renamed."""
    renamed = {column_key(old): column_key(new) for old, new in options.rename}
    written = [renamed.get(key, key) for key in map(column_key, header)]
    given = [renamed.get(key, key) for key in map(column_key, options.columns)]
    if options.column_names == "safe":
        written, given = ([key and safe_name(key) for key in keys] for keys in (written, given))
    shared = set(written) & set(given) - {""}
    in_place = {key for key, other in zip(written, given, strict=False) if key == other}
    return bool(shared - in_place)


def declared(options: Options) -> list[str]:
    """Return the names that `options.columns` come out as."""
    return final_names(options.columns, options)


def safe_names(names: Sequence[str], settled: Mapping[str, str] | None = None) -> list[str]:
    """Return a safe name for each of a header's names, whatever their order.

    `Item #` and `Item` both come out as Item. Where they meet, the one that is spelt so keeps it, and the other gains
    a hash of its own spelling. `settled` maps the keys of written names to the columns that they already have.
    """
    settled = settled or {}
    wanted = [_settled_name(name, settled) or safe_name(name) for name in names]
    claimants: dict[str, list[str]] = {}
    for name, safe in zip(names, wanted, strict=True):
        claimants.setdefault(column_key(safe), []).append(column_key(name))
    owners = {key: _owner(key, rivals, settled) for key, rivals in claimants.items()}
    is_owner = (owners[column_key(safe)] == column_key(name) for name, safe in zip(names, wanted, strict=True))
    return [safe if owns else _unambiguous_name(name) for name, safe, owns in zip(names, wanted, is_owner, strict=True)]


def is_unambiguous_name(name: str) -> bool:
    """Tell whether a column's name has the form that `safe_names` gives to tell two spellings apart."""
    return bool(re.search(r"_[0-9a-f]{4}$", name))


def _settled_name(name: str, settled: Mapping[str, str]) -> str | None:
    if not settled:
        return None
    return settled.get(column_key(name)) or settled.get(column_key(_unambiguous_name(name)))


def _owner(safe_key: str, rivals: list[str], settled: Mapping[str, str]) -> str | None:
    """Return the key of the written name that gets a safe name which these `rivals` all come out as."""
    rivals = [key for key in rivals if key in settled] or rivals
    if len(rivals) == 1:
        return rivals[0]
    return safe_key if safe_key in rivals else None


def _unambiguous_name(name: str) -> str:
    return f"{safe_name(name)}_{spelling_hash(name)}"


def spelling_hash(name: str) -> str:
    """Return a suffix that tells a written name from others that come out like it."""
    return hashlib.sha256(column_key(name).encode()).hexdigest()[:4]


def safe_name(name: str) -> str:
    """Return a name that BigQuery and Hive load: letters of any script, digits and _, with a letter first."""
    spelt = "".join(map(_safe_character, unicodedata.normalize("NFKC", name)))
    safe = "_".join(spelt.split()).lstrip("_")
    safe = safe if safe[:1].isalpha() else f"c_{safe}".rstrip("_")
    return safe.encode()[:_LONGEST_SAFE_BYTES].decode(errors="ignore")


def _safe_character(char: str) -> str:
    category = unicodedata.category(char)
    if char == "_" or category[0] in "LM" or category == "Nd":
        return char
    if is_telling_symbol(char):
        return f" {unicodedata.name(char).lower().removesuffix(' sign').replace('-', ' ')} "
    return " "


def is_telling_symbol(char: str) -> bool:
    """Some symbols tell two columns apart, as in `Price (€)` and `Price ($)`, so a safe name spells them out."""
    return unicodedata.category(char) == "Sc" or char in "%+<>"


def union_of(headers: Iterable[Iterable[str]]) -> list[str]:
    """Return every column once, as first written."""
    union: dict[str, str] = {}
    for header in headers:
        for name in header:
            union.setdefault(column_key(name), name)
    return list(union.values())


@lru_cache(maxsize=8)  # each of many files is held against the same wide schema
def _by_key(schema: tuple[str, ...]) -> dict[str, str]:
    return {column_key(name): name for name in schema}


def outside_schema(names: Iterable[str], schema: Sequence[str]) -> list[str]:
    known = _by_key(tuple(schema))
    return [name for name in names if column_key(name) not in known]


def fit(records: Records, schema: Sequence[str]) -> Records:
    """Return records with exactly the schema's columns; any others go to `extra_columns` as JSON."""
    nulls = dict.fromkeys([*schema, EXTRA_COLUMNS], pa.nulls(len(records.offsets), pa.string()))
    return replace(records, columns=nulls | placed(records.columns, _by_key(tuple(schema))))


def placed(columns: Mapping[str, pa.Array], schema_by_key: Mapping[str, str]) -> dict[str, pa.Array]:
    """Return the columns under their names in the schema, and those that it lacks together as `extra_columns`."""
    known = {schema_by_key[column_key(name)]: columns[name] for name in columns if column_key(name) in schema_by_key}
    extra = {name: values for name, values in columns.items() if column_key(name) not in schema_by_key}
    return known | {EXTRA_COLUMNS: _as_json_objects(extra)} if extra else known


def _as_json_objects(columns: dict[str, pa.StringArray]) -> pa.StringArray:
    nothing, quote, null, end = pa.array(["", '"', "null", "}"], pa.string())
    openings = (f"{', ' if at else '{'}{_as_json(name)}: " for at, name in enumerate(columns))
    parts = []
    for opening, values in zip(pa.array(list(openings), pa.string()), columns.values(), strict=True):
        ends, data = string_parts(values)
        escaped = np.unique(ends.searchsorted(np.flatnonzero(_NEEDS_ESCAPE[data]), "right") - 1).tolist()
        plain = with_values(values, {at: _as_json(values[at].as_py())[1:-1] for at in escaped if values[at].is_valid})
        parts += [opening, pc.coalesce(pc.binary_join_element_wise(quote, plain, quote, nothing), null)]
    return pc.binary_join_element_wise(*parts, end, nothing)
