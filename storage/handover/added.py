"""Gives an output one schema, when a user's pipeline has chosen the columns of tonight's parts."""

from collections.abc import Sequence

import pyarrow as pa

from ...decoding.columns.schema import column_key, union_of
from ...decoding.core.errors import SettingsError
from ...decoding.core.registry import FORMATS
from ...decoding.core.results import EXTRA_COLUMNS, PROVENANCE_COLUMNS
from ..ledger import Ledger

_ADVICE = "use another output, or overwrite=True to start afresh"


def adopt_schemas(ledger: Ledger, format: str, schemas: Sequence[pa.Schema], keeps_records: bool) -> None:
    """Set the ledger's format and columns. Each schema has values, then provenance, then added columns.

    While earlier records stay, a source's new column goes to `extra_columns`, and an added one is null for them.
    """
    if not schemas:
        ledger.format = ledger.format or format
        return
    if len(shapes := {EXTRA_COLUMNS in schema.names for schema in schemas}) > 1:
        raise SettingsError("some of these rows are a table's and some are lines; write them to two outputs")
    if FORMATS[format].is_table not in shapes:
        format = "csv" if True in shapes else "lines"
    if FORMATS[ledger.format or format].is_table not in shapes:
        raise SettingsError(f"the output holds the format {ledger.format}, and these rows are {format}; {_ADVICE}")
    if not keeps_records:
        tables = (schema.names[: schema.names.index(EXTRA_COLUMNS)] for schema in schemas if True in shapes)
        ledger.format, ledger.columns = format, union_of(tables)
    added = _added([ledger.schema, *schemas])
    if clash := next((name for name in added.names if column_key(name) in map(column_key, ledger.columns)), None):
        raise SettingsError(f"the added field {clash} is a column of text in the output; rename it, or {_ADVICE}")
    ledger.added = added.serialize().to_pybytes().hex() if added.names else ""


def _added(schemas: Sequence[pa.Schema]) -> pa.Schema:
    fields: dict[str, pa.Field] = {}
    for schema in schemas:
        for field in list(schema)[schema.names.index(PROVENANCE_COLUMNS[-1]) + 1 :]:
            known = fields.get(key := column_key(field.name), field)
            both = [pa.schema([(known.name, each.type)]) for each in (known, field)]
            try:
                fields[key] = pa.unify_schemas(both, promote_options="permissive")[0]
            except pa.ArrowException:
                kinds = f"{known.type} in some rows and {field.type} in others"
                raise SettingsError(f"the added field {field.name} is {kinds}; rename it, or {_ADVICE}") from None
    return pa.schema(fields.values())
