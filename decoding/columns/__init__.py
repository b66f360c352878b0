"""The names of a table's columns, and the schema that several tables share."""
