"""Finds the encoding of a source. Start at `detect.py`, which tries each kind of evidence and returns a `Verdict`.

Where the shape of the bytes does not decide, they are decoded in each likely code page ("page"), and a language model
scores each text. Three terms recur:

- A *reading* is the text that an encoding makes of some bytes.
- A *cost* is a negative log probability, in *points*: natural logarithms, so 2.3 points are ten to one. Lower is
  likelier. A *rarity* is the cost of a language or a page before any text is seen.
- A *margin* is the difference between two costs.

The costs and margins that stand in the code as constants are estimates; only `model.npz` is counted.
"""
