"""Defaults that both a job's options and the ledger need. The options must load without the ledger, and so Arrow."""

DEFAULT_MAX_DEAD_RATIO = 0.1  # a share of the bytes; more than this points to a wrong setting, not to a few bad lines
