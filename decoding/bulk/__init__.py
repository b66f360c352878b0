"""The bulk path: many records at a time. It must equal `text`, to which it hands what is not plain.

Start at `block.py`. No rule is defined here: to learn why a record was flagged, see `text/__init__.py`.
"""
