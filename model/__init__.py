"""Builds decoding/detection/model.npz from public word lists. Users never need this."""
