"""Prints the rows of an output folder: the second half of `make demo`."""

import sys
from pathlib import Path

import pyarrow.parquet as pq
from utf8_beam.decoding.core.terminal import printable

for table, columns in [("records", ["text"]), ("dead_letters", ["raw", "detail"])]:
    print(f"\n{table}:")
    rows = pq.read_table(Path(sys.argv[1], table)).to_pylist()
    for row in sorted(rows, key=lambda row: (row["source_file"], row["source_offset"])):
        origin = f"{Path(row['source_file']).name:22} {row['source_offset']:3} {row['source_encoding']:10}"
        print(printable(f"  {origin} {'  '.join(str(row[column]) for column in columns)}"))
