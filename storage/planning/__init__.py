"""Decides, before any row is read, what is new tonight."""
