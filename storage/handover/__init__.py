"""Commits rows that a user's pipeline has read, named and perhaps changed, before the ledger had its say."""
