"""Finds one type for a user's field whose rows have several, and converts to it only if no value changes.

A field without a declared type takes that of its values, so one batch may be int64 and the next decimal(4, 2). Both
fit decimal(22, 2). Arrow's own promotion is not enough: it rounds a decimal to a float, and makes bytes of text.
"""

import pyarrow as pa

from ...decoding.core.errors import SettingsError

_WHOLE_DECIMAL = pa.decimal128(20, 0)  # holds any 64-bit integer
_REMEDY = "give it one type in all rows, or another name; overwrite=True starts the output afresh"


def wider_type(name: str, known: pa.DataType, other: pa.DataType) -> pa.DataType:
    """Return the type for both kinds of value of the field `name`, or refuse them."""
    try:
        return _wider(known, other)
    except (pa.ArrowException, TypeError):
        raise mixed_types(name, known, other) from None


def mixed_types(name: str, known: pa.DataType, other: pa.DataType) -> SettingsError:
    return SettingsError(f"the field {name} is {known} in some rows and {other} in others; {_REMEDY}")


def widened(name: str, column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    """Convert a column to a wider type. That fails for some values: no float is 2**53 + 1."""
    if column.type == kind:
        return column
    try:
        return column.cast(kind, safe=True)
    except pa.ArrowException as error:
        kinds = f"{column.type} in some rows and {kind} in others"
        raise SettingsError(f"the field {name} is {kinds}, which would change a value ({error}); {_REMEDY}") from None


def widened_to_join(table: pa.Table, known: pa.Schema) -> pa.Table:
    """Give a table all the `known` fields and then its own, each with a type that suits both."""
    columns = {field.name: pa.nulls(len(table), field.type) for field in known}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name in columns:
            columns[name] = widened(name, column, wider_type(name, columns[name].type, column.type))
        else:
            columns[name] = column
    return pa.table(columns)


def _wider(known: pa.DataType, other: pa.DataType) -> pa.DataType:
    both = (known, other)
    if known == other or pa.types.is_null(other):
        return known
    if pa.types.is_null(known):
        return other
    if all(map(pa.types.is_list, both)):
        return pa.list_(_wider(known.value_type, other.value_type))
    if all(map(pa.types.is_map, both)):
        return pa.map_(_wider(known.key_type, other.key_type), _wider(known.item_type, other.item_type))
    if all(map(pa.types.is_struct, both)):
        members: dict[str, pa.DataType] = {}
        for field in (*known, *other):
            members[field.name] = _wider(members.get(field.name, pa.null()), field.type)
        return pa.struct(members)
    if any(map(pa.types.is_decimal, both)):
        if any(map(pa.types.is_floating, both)):
            raise TypeError("neither holds the other's values")
        known, other = (_WHOLE_DECIMAL if pa.types.is_integer(kind) else kind for kind in both)
    elif any(map(pa.types.is_binary, both)) or any(map(pa.types.is_nested, both)):
        raise TypeError("the values would become something else")
    schemas = [pa.schema([("value", kind)]) for kind in (known, other)]
    return pa.unify_schemas(schemas, promote_options="permissive").types[0]
