"""The keywords that several transforms share, each declared once with its type and its help.

A constructor takes `**settings: Unpack[ReaderSettings]`, which type checkers and editors follow. `spelling_out` then
lists each keyword in its signature and under its docstring's `Args:`, for `help()` and Beam YAML. A new option needs
one line here, and tests/transforms/test_keywords.py fails until it has it.
"""

import inspect
import textwrap
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict, TypeVar, get_args

from ..decoding.core.errors import SettingsError
from ..decoding.core.options import require_known
from ..storage.inputs.job import JOB_KEYS

Names = str | Sequence[str]
"""A list, or one string with commas between the names."""

Entry = TypeVar("Entry")


class PercentSettings(TypedDict, total=False):
    language: Annotated[Names | None, "What the data is written in, such as `zh`, to help detection."]
    percent: Annotated[Literal["text", "all", "form", "off"] | None, "Which %XX escapes to decode. Default `text`."]
    percent_charset: Annotated[str | None, "The escapes' encoding. Default: detected."]
    percent_layers: Annotated[int | None, "How many times the text was escaped. Default 1."]
    backslash_escapes: Annotated[bool | None, r"Treat \xE4 as %E4, as nginx writes it."]
    repair: Annotated[bool | None, "Undo reversible mojibake."]


class PayloadSettings(PercentSettings, total=False):
    encoding: Annotated[str | None, "Skip detection. A BOM still wins."]


class FileSettings(PayloadSettings, total=False):
    """All of `Options`."""

    format: Annotated[str | None, "What a record is: `lines`, the default, `csv`, `fixed` or `document`."]
    record_bytes: Annotated[int | str | None, "Records have this many bytes each, and no line ends."]
    delimiter: Annotated[str | None, "Such as `;`, `tab`, `spaces` or `none`. Default: detected."]
    quote: Annotated[str | None, "What encloses a value, or `none`. Default: detected."]
    trim: Annotated[bool | None, "Strip the padding from values."]
    widths: Annotated[str | Sequence[int | str] | None, "For the format `fixed`: the columns' widths in bytes."]
    skip_rows: Annotated[int | None, "The lines above the header. Default: detected."]
    skip_footer: Annotated[int | None, "The lines below the last row, not counting empty ones."]
    no_header: Annotated[bool | None, "The first row is data. Default: detected."]
    columns: Annotated[Names | None, "Column names: by position if the header lines up with them, or else by name."]
    rename: Annotated[Mapping[str, str] | str | None, "New names for some columns."]
    column_names: Annotated[Literal["written", "safe"] | None, "`safe` gives names that BigQuery and Hive load."]
    expect_columns: Annotated[Names | None, "The columns that every table must have."]
    percent_columns: Annotated[Names | None, "The columns to percent-decode. Default: all."]


class ReaderSettings(FileSettings, total=False):
    rules: Annotated[Sequence[Mapping[str, Any]] | None, "Settings for some files, each with a `path` pattern."]
    exclude: Annotated[str | Sequence[str] | None, "Patterns of files and archive members to leave out."]
    allow_empty: Annotated[bool | None, "An input may match no file."]


class JobSettings(ReaderSettings, total=False):
    max_dead_ratio: Annotated[float | None, "The largest share of the bytes that may be dead letters. Default 0.1."]
    on_change: Annotated[Literal["replace", "append"] | None, "What a rewritten file does to its earlier rows."]
    on_repeat: Annotated[Literal["read", "skip"] | None, "What to do with a new file whose bytes are held already."]
    overwrite: Annotated[bool | None, "Drop the output's rows and start afresh."]


def spelling_out(entry: Entry) -> Entry:
    """Put each keyword of a class's or function's `**settings` in its signature, and in its docstring."""
    function: Any = vars(entry)["__init__"] if isinstance(entry, type) else entry
    signature = inspect.signature(function)
    *named, settings = signature.parameters.values()
    (declaration,) = get_args(settings.annotation)
    lines = []
    for name, annotated in declaration.__annotations__.items():
        kind, help_text = get_args(annotated)
        named.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind))
        lines.append(f"{name}: {help_text}")
    function.__signature__ = signature.replace(parameters=named)
    placeholder = f"    **{settings.name}"
    entry.__doc__ = inspect.cleandoc(entry.__doc__ or "").replace(
        placeholder, textwrap.indent("\n".join(lines), "    ")
    )
    return entry


def require_taken(settings: Mapping[str, Any], declaration: type, step: str) -> None:
    """Refuse a setting that is misspelt, or that this step would ignore."""
    taken = list(declaration.__annotations__)
    for name in settings:
        if name in JOB_KEYS and name not in taken:
            raise SettingsError(f"{name}: {step} has no use for it{_advice(name)}")
        require_known(name, taken)


def _advice(name: str) -> str:
    if name in PayloadSettings.__annotations__:
        return "; give it to Transcode or Normalize"
    if name in ReaderSettings.__annotations__:
        return "; it applies only to files, and a payload is one record"
    return "; give it to NormalizeFiles"
