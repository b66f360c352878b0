"""The Parquet files of an output."""
