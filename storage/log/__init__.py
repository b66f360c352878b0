"""The log of an output: its commits, and the ledger of what they hold."""
