"""Puts the other folders to work on a file, a dead letter or a payload. `read.py` is the place to start."""
