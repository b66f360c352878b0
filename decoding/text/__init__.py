"""One record at a time. This defines the result, and `bulk` must equal it."""
