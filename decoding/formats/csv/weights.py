"""The one table of weights by which a header is found. `model/layouts.py` fits it, and writes `weights.toml`."""

import math
import tomllib
from collections.abc import Mapping
from pathlib import Path

Features = Mapping[str, float]
"""How much of each named feature a reading has."""

PATH = Path(__file__).with_name("weights.toml")
_TABLES = tomllib.loads(PATH.read_text(encoding="utf-8"))
CUE_WEIGHTS: dict[str, float] = _TABLES["cues"]
"""For what speaks for a row's being names and not data. Their sum is in log odds."""
START_WEIGHTS: dict[str, float] = _TABLES["starts"]
"""For what speaks for a table's starting at some row. The difference of two sums is in log odds."""


def weighed(features: Features, weights: Mapping[str, float]) -> float:
    return sum(weights[name] * amount for name, amount in features.items())


def diminished(counts: Features) -> dict[str, float]:
    """Columns and titles resemble each other, so four that show a thing are twice the evidence of one."""
    return {name: math.sqrt(count) for name, count in counts.items() if count}
