"""What a record is: a line, a row of a table, or a whole document."""
